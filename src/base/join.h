#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace mezzo {

// For messages: "a, b, c", or "a, b and 1 more" if only two are to be shown.
template <class Strings>
std::string join(const Strings& items, size_t shown = SIZE_MAX) {
  std::string text;
  size_t count = 0;
  for (const auto& item : items) {
    if (count < shown) text.append(count > 0 ? ", " : "").append(item);
    ++count;
  }
  return count > shown ? text + " and " + std::to_string(count - shown) + " more" : text;
}

}  // namespace mezzo

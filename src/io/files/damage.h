#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/fail.h"

// Messages about a file that cannot be trusted.
namespace mezzo::io {

// The error for a file that contradicts its own format.
[[noreturn]] inline void fail_damaged(std::string_view file, std::string_view reason) {
  fail("{} is damaged: {}. Copy or download it again", file, reason);
}

// Text from a file, made short and safe for a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::size_t kMaxLength = 160;
  std::string shown(text.substr(0, kMaxLength));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kMaxLength ? shown + "..." : shown;
}

}  // namespace mezzo::io

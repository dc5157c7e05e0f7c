#pragma once

#include <cstddef>
#include <format>
#include <string>
#include <string_view>

namespace mezzo::io {

// The same JSON, fit for a terminal. A writer must escape the control codes below U+0020, but may
// leave those from U+007F to U+009F as they are.
inline std::string without_control_codes(std::string_view json) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(json[i]); };
  std::string line;
  line.reserve(json.size());
  for (size_t i = 0; i < json.size(); ++i) {
    const bool starts_code = byte(i) == 0xC2 && i + 1 < json.size() && byte(i + 1) <= 0x9F;
    if (starts_code) ++i;
    if (starts_code || byte(i) == 0x7F) {
      line += std::format("\\u{:04x}", byte(i));
    } else {
      line += json[i];
    }
  }
  return line;
}

}  // namespace mezzo::io

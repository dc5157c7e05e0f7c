#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mezzo {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Removes the first code point of a non-empty `text`. Bad UTF-8 removes one byte and gives nothing.
std::optional<char32_t> pop_code_point(std::string_view& text);

void append_utf8(char32_t code_point, std::string& text);

// Without ASCII white space at either end.
std::string_view trim(std::string_view text);

constexpr char ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
std::string ascii_lower(std::string_view text);

// The value, if all of `text` is one finite number.
std::optional<double> parse_number(std::string_view text);

// The start of `text`, in quotes and on one line, for a message.
std::string excerpt(std::string_view text);

}  // namespace mezzo

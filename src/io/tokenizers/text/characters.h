#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "io/tokenizers/text/aligned_text.h"

namespace mezzo::tokenizers {

constexpr bool is_ascii(char32_t c) {
  return c < 0x80;
}

constexpr bool continues_character(char byte) {
  return (static_cast<uint8_t>(byte) & 0xC0) == 0x80;
}

struct Character {
  char32_t code;
  size_t size;  // In bytes.
};

// Unlike pop_code_point, these three trust their text to be UTF-8.
inline Character character_at(std::string_view utf8, size_t at) {
  const auto lead = static_cast<uint8_t>(utf8[at]);
  if (is_ascii(lead)) return {lead, 1};
  const size_t size = std::countl_one(lead);
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) code = (code << 6) | (utf8[at + i] & 0x3F);
  return {code, size};
}

inline Character character_before(std::string_view utf8, size_t end) {
  size_t at = end - 1;
  while (continues_character(utf8[at])) --at;
  return character_at(utf8, at);
}

// Calls `visit(character, at)`.
void for_each_character(std::string_view utf8, const auto& visit) {
  for (size_t at = 0; at < utf8.size();) {
    const Character c = character_at(utf8, at);
    visit(c, at);
    at += c.size;
  }
}

struct CharacterRange {
  char32_t first;
  char32_t last;
};

// `ranges` are in ascending order.
bool is_in(std::span<const CharacterRange> ranges, char32_t c);

bool is_white_space(char32_t c);

// Where the white space that starts at `at` ends, and where that which ends at `end` starts.
size_t skip_spaces(std::string_view utf8, size_t at);
size_t skip_spaces_back(std::string_view utf8, size_t end);

// As `\w` in a Unicode regular expression.
bool is_word_character(char32_t c);

// Whatever its neighbours are, as the tokenizers library lowers it.
void append_lower_case(char32_t c, TextSpan origin, TextBuffer& text);

}  // namespace mezzo::tokenizers

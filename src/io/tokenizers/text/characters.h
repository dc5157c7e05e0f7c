#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mezzo::tokenizers {

struct CharacterRange {
  char32_t first;
  char32_t last;
};

// `ranges` are in ascending order.
bool is_in(std::span<const CharacterRange> ranges, char32_t c);

bool is_white_space(char32_t c);

// As `\w` in a Unicode regular expression.
bool is_word_character(char32_t c);

// Each character on its own, as the tokenizers library lowers them.
void append_lower_case(char32_t c, std::string& text);
std::string to_lower_case(std::string_view text);

}  // namespace mezzo::tokenizers

#pragma once

#include <span>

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

}  // namespace mezzo::tokenizers

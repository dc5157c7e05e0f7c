#pragma once

#include <string_view>
#include <vector>

// Words in UTF-8 text, apart from any tokenizer.
namespace mezzo {

bool is_letter_or_number(char32_t c);

// The runs between white space, but each punctuation mark and each Chinese character stands alone.
// They are views of `text`.
std::vector<std::string_view> split_words_and_marks(std::string_view text);

}  // namespace mezzo

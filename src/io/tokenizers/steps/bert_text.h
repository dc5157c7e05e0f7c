#pragma once

#include <string>
#include <string_view>

// What BERT does to a text before WordPiece: Transformers' BertNormalizer and BertPreTokenizer.
namespace mezzo::tokenizers {

struct BertNormalization {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_chinese = true;

  bool operator==(const BertNormalization&) const = default;
};

// Drops control characters and bad UTF-8, turns all white space into ' ', and applies `options`.
std::string bert_normalize(std::string_view text, BertNormalization options);

// Removes the next word or punctuation mark from normalized text. Empty at its end.
std::string_view pop_bert_word(std::string_view& text);

}  // namespace mezzo::tokenizers

#pragma once

#include "io/tokenizers/steps/pre_tokenizers.h"
#include "io/tokenizers/text/aligned_text.h"

// What BERT does to a text before WordPiece.
namespace mezzo::tokenizers {

struct BertNormalizer {
  bool clean = true;  // Drops control characters and U+FFFD, and turns all white space into ' '.
  bool split_chinese = true;
  bool strip_accents = true;
  bool lower_case = true;

  TextBuffer operator()(TextView text) const;
};

// Splits at white space, and makes each punctuation mark a word.
void split_bert_words(TextView text, const WordSink& emit);

}  // namespace mezzo::tokenizers

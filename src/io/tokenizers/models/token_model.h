#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo::tokenizers {

// An entry of the vocabulary.
struct Piece {
  std::string text;  // UTF-8.
  int32_t id = 0;
  double score = 0;  // Unigram's log probability.
};

// One way to cut text into pieces. Tokenizer adds what all share: added and special tokens,
// truncation and saving.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  virtual std::string normalize(std::string_view text) const = 0;
  virtual void append_ids(std::string_view normalized, std::vector<int32_t>& ids) const = 0;
  // Appends what a piece reads as, at the start of a text or further on.
  virtual void append_text(std::string_view piece, bool first, std::string& text) const = 0;
};

}  // namespace mezzo::tokenizers

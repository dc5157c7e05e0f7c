#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// Cuts a word into the pieces with the highest total score. A run of characters that have no piece
// is one unknown token.
class Unigram final : public TokenModel {
 public:
  // Each piece's id is its index, and there is at least one.
  Unigram(std::span<const Piece> pieces, int32_t unknown_id);

  void cut(std::string_view word, std::vector<Cut>& cuts) const override;

 private:
  PieceTrie pieces_;
  std::vector<double> scores_;  // By id.
  int32_t unknown_id_;
  double unknown_score_ = 0;
};

}  // namespace mezzo::tokenizers

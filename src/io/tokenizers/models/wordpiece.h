#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// Greedy, longest piece first. If any part has no piece, the whole word is unknown.
class WordPiece final : public TokenModel {
 public:
  // A piece that starts with `continuation` goes on a word. A word that is too long is unknown.
  WordPiece(std::span<const Piece> pieces, std::string_view continuation,
            size_t max_word_characters, int32_t unknown_id);

  void cut(std::string_view word, std::vector<Cut>& cuts) const override;

 private:
  PieceTrie first_pieces_;
  PieceTrie later_pieces_;  // Without their `continuation`.
  size_t max_word_characters_;
  int32_t unknown_id_;
};

}  // namespace mezzo::tokenizers

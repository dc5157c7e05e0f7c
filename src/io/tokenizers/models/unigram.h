#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/steps/character_map.h"
#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// SentencePiece's Unigram as Transformers 5's T5Tokenizer runs it: each word gets a leading "▁"
// and is cut into the pieces with the highest total score.
class Unigram final : public TokenModel {
 public:
  static constexpr int32_t kUnknownId = 2;  // Whatever the files say.

  // Each piece's id is its index.
  Unigram(std::span<const Piece> pieces, CharacterMap character_map);

  std::string normalize(std::string_view text) const override;
  void append_ids(std::string_view normalized, std::vector<int32_t>& ids) const override;
  void append_text(std::string_view piece, bool first, std::string& text) const override;

 private:
  void append_word(std::string_view word, std::vector<int32_t>& ids) const;

  CharacterMap character_map_;
  PieceTrie pieces_;
  std::vector<double> scores_;  // By id.
  double unknown_score_ = 0;
};

}  // namespace mezzo::tokenizers

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/steps/bert_text.h"
#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

class WordPiece final : public TokenModel {
 public:
  static constexpr std::string_view kContinuation = "##";
  static constexpr size_t kMaxWordCharacters = 100;  // A longer word is unknown.

  WordPiece(std::span<const Piece> pieces, BertNormalization normalization, int32_t unknown_id);

  std::string normalize(std::string_view text) const override;
  void append_ids(std::string_view normalized, std::vector<int32_t>& ids) const override;
  void append_text(std::string_view piece, bool first, std::string& text) const override;

 private:
  void append_word(std::string_view word, std::vector<int32_t>& ids) const;

  PieceTrie first_pieces_;
  PieceTrie later_pieces_;  // Without their "##".
  BertNormalization normalization_;
  int32_t unknown_id_;
};

}  // namespace mezzo::tokenizers

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/text/bert_text.h"
#include "io/text/piece_trie.h"
#include "io/text/token_model.h"

namespace mezzo {

using Vocabulary = std::unordered_map<std::string, int32_t>;

// A string that is one token wherever it stands, even inside a word.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool normalized = false;  // Whether it is sought after normalization instead of before.
};

struct WordPieceSpec {
  Vocabulary pieces;
  std::vector<AddedToken> added_tokens;
  BertNormalization normalization;
  SpecialIds special_ids;
  int32_t unknown_id = 0;
};

class WordPiece final : public TokenModel {
 public:
  static constexpr std::string_view kContinuation = "##";
  static constexpr size_t kMaxWordCharacters = 100;  // A longer word is unknown.

  explicit WordPiece(const WordPieceSpec& spec);

  std::vector<int32_t> tokenize(std::string_view text) const override;
  const SpecialIds& special_ids() const override { return special_ids_; }
  int64_t vocab_size() const override { return vocab_size_; }

 private:
  void append_word(std::string_view word, std::vector<int32_t>& ids) const;

  PieceTrie first_pieces_;
  PieceTrie later_pieces_;  // Without their "##".
  PieceTrie raw_tokens_;
  PieceTrie normalized_tokens_;
  BertNormalization normalization_;
  SpecialIds special_ids_;
  int32_t unknown_id_;
  int64_t vocab_size_ = 0;
};

}  // namespace mezzo

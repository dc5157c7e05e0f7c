#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/tokenizers/models/piece_trie.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// Two neighbouring pieces and the one that they make, by id.
struct Merge {
  int32_t left = 0;
  int32_t right = 0;
  int32_t result = 0;
};

struct BpeOptions {
  std::optional<int32_t> unknown_id;  // Without it, a character that has no piece is left out.
  bool fuse_unknown = false;          // Whether a run of such characters is one token.
  bool whole_words_first = false;     // Whether a word that is a piece skips the merges.
};

// Byte-pair encoding: starts from a word's characters, and keeps making the earliest merge that
// applies, leftmost first.
class Bpe final : public TokenModel {
 public:
  Bpe(std::span<const Piece> pieces, std::span<const Merge> merges, BpeOptions options);

  void cut(std::string_view word, std::vector<Cut>& cuts) const override;

 private:
  struct Rule {
    int32_t rank = 0;
    int32_t result = 0;
  };

  const Rule* find_rule(int32_t left, int32_t right) const;
  void cut_characters(std::string_view word, std::vector<Cut>& cuts) const;
  void merge(std::vector<Cut>& cuts) const;

  PieceTrie pieces_;  // Only those of one character, unless whole words come first.
  std::unordered_map<uint64_t, Rule> rules_;
  BpeOptions options_;
};

}  // namespace mezzo::tokenizers

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/models/bpe.h"
#include "io/tokenizers/models/token_model.h"
#include "io/tokenizers/steps/added_tokens.h"

namespace mezzo::tokenizers {

class JsonDocument;
class TokenizerFiles;

// The large part of a tokenizer, from whichever files hold it.
struct Vocabulary {
  std::string origin;
  std::vector<Piece> pieces;          // In Unigram, each id is the index.
  std::vector<Merge> merges;          // BPE's, earliest first.
  std::optional<int32_t> unknown_id;  // Unigram's.

  // Only from a SentencePiece model.
  std::string character_map;
  std::vector<AddedToken> symbols;  // The control and user-defined pieces.

  // Takes linear time.
  std::optional<int32_t> find(std::string_view text) const;
};

// From tokenizer.json.
Vocabulary read_vocabulary(const JsonDocument& pipeline);

// From a file that older checkpoints have in its place, such as vocab.txt.
Vocabulary read_vocabulary(const TokenizerFiles& files, std::string_view name);

}  // namespace mezzo::tokenizers

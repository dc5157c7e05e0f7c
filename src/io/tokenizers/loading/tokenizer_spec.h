#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/tokenizers/loading/declared_tokens.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// The special ids around a text or a pair: `start text end` or `start text end text_pair end`.
struct Frame {
  std::vector<int32_t> start;
  std::vector<int32_t> end;
  int32_t start_type = 0;  // The type id of `start`.
  int32_t pair_type = 0;   // That of `text_pair end`. All else has type 0.
};

// What a loader makes of a checkpoint's files.
struct TokenizerSpec {
  std::unique_ptr<const TokenModel> model;
  std::vector<Piece> pieces;
  NumberedTokens tokens;
  Frame frame;
};

}  // namespace mezzo::tokenizers

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/steps/added_tokens.h"
#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// What Transformers takes from a spiece.model, or from the tokenizer.json made of one.
struct SpieceModel {
  std::vector<Piece> pieces;        // Each id is the index.
  std::string character_map;        // For CharacterMap.
  std::vector<AddedToken> symbols;  // The control and user-defined pieces.
  int32_t unknown_id = 0;
};

// Throws InputError, naming `origin`, if the model is damaged or is not Unigram.
SpieceModel parse_spiece_model(std::string_view bytes, std::string_view origin);

}  // namespace mezzo::tokenizers

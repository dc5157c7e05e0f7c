#pragma once

#include <string_view>

#include "io/tokenizers/loading/vocabulary.h"

namespace mezzo::tokenizers {

// What Transformers takes from a SentencePiece model. Throws InputError, naming `origin`, if the
// model is damaged or is not Unigram.
Vocabulary parse_spiece_model(std::string_view bytes, std::string_view origin);

}  // namespace mezzo::tokenizers

#pragma once

#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/tokenizer_files.h"
#include "io/tokenizers/loading/tokenizer_spec.h"

namespace mezzo::tokenizers {

// Reads the files as Transformers 5's T5Tokenizer does: it takes the pieces and the character map
// from tokenizer.json or else spiece.model, and heeds neither `legacy` nor `byte_fallback`.
TokenizerSpec load_unigram(const TokenizerFiles& files, const JsonDocument& config,
                           const JsonDocument& pipeline);

}  // namespace mezzo::tokenizers

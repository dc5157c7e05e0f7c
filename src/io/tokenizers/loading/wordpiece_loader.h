#pragma once

#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/tokenizer_files.h"
#include "io/tokenizers/loading/tokenizer_spec.h"

namespace mezzo::tokenizers {

// Reads the files as Transformers 5's BertTokenizer or FunnelTokenizer does: the pieces come from
// tokenizer.json or else vocab.txt, and the settings from `config`, which is
// tokenizer_config.json, even where tokenizer.json differs.
TokenizerSpec load_wordpiece(const TokenizerFiles& files, const JsonDocument& config,
                             const JsonDocument& pipeline);

}  // namespace mezzo::tokenizers

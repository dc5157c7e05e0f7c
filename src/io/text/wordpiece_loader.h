#pragma once

#include "io/text/tokenizer_files.h"
#include "io/text/wordpiece.h"

namespace mezzo {

// Reads the files as Transformers 5's BertTokenizer does: the pieces come from tokenizer.json or
// else vocab.txt, and the settings from tokenizer_config.json even where tokenizer.json differs.
WordPieceSpec load_wordpiece(const TokenizerFiles& files);

}  // namespace mezzo

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "io/tokenizers/loading/tokenizer_files.h"
#include "io/tokenizers/pipeline.h"
#include "io/tokenizers/steps/decoders.h"
#include "io/tokenizers/steps/frame.h"
#include "mezzo/io/tokenizer.h"

namespace mezzo::tokenizers {

// All that is made of a checkpoint's tokenizer files.
struct LoadedTokenizer {
  TokenizerFiles files;  // As they are to be saved.

  Pipeline pipeline;
  Frame single;
  std::optional<Frame> pair;  // Empty if the files' is not implemented.
  bool gives_type_ids = false;
  bool lacks_prefix_space = false;  // Whether it is byte-level, and adds no space before a text.

  std::unordered_map<int32_t, std::string> texts;  // Of the ids that decoding keeps.
  Decoder decoder;
  bool closes_up_spaces = false;

  SpecialTokens special;
  int64_t vocab_size = 0;
  std::optional<int64_t> max_length;
};

LoadedTokenizer load_tokenizer(const std::string& name_or_path);

// For one that `lacks_prefix_space`.
LoadedTokenizer reload_with_prefix_space(TokenizerFiles files);

}  // namespace mezzo::tokenizers

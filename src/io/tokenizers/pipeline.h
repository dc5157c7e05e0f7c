#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/tokenizers/models/token_model.h"
#include "io/tokenizers/steps/added_tokens.h"
#include "io/tokenizers/steps/byte_level.h"
#include "io/tokenizers/steps/normalizers.h"
#include "io/tokenizers/steps/pre_tokenizers.h"
#include "mezzo/io/tokenizer.h"

namespace mezzo::tokenizers {

struct RunOptions {
  bool lower = false;    // Ahead of the normalizers.
  bool offsets = false;  // Whether `spans` and `words` are filled in.
};

// The steps from a text to its ids, in their order. Every tokenizer is one of these.
struct Pipeline {
  TokenFinder raw_tokens;
  std::vector<Normalizer> normalizers;
  TokenFinder normalized_tokens;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<const TokenModel> model;
  std::vector<OffsetTrim> trims;

  bool needs_origins = false;  // Whether a step reads them even when offsets are not wanted.
  std::string origin;          // The file to name in errors.

  std::string normalize(std::string_view utf8) const;
  Tokens run(std::string_view text, RunOptions options) const;
};

}  // namespace mezzo::tokenizers

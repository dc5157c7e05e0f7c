#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/vocabulary.h"
#include "io/tokenizers/pipeline.h"
#include "io/tokenizers/steps/decoders.h"
#include "io/tokenizers/steps/frame.h"

// Each builds one stage of a tokenizer.json, and refuses by name a step that is not implemented.
namespace mezzo::tokenizers {

std::vector<Normalizer> read_normalizers(const JsonDocument& file);

// Sets `pre_tokenizers` and `needs_origins`.
void read_pre_tokenizers(const JsonDocument& file, Pipeline& pipeline);

std::unique_ptr<const TokenModel> read_model(const JsonDocument& file,
                                             const Vocabulary& vocabulary);

struct PostProcessor {
  Frame single;
  // Empty unless it has `single`'s number of tokens before the first text and after the second.
  std::optional<Frame> pair = Frame{.second_type = 1};
  std::vector<OffsetTrim> trims;
};

PostProcessor read_post_processor(const JsonDocument& file);

Decoder read_decoder(const JsonDocument& file);

}  // namespace mezzo::tokenizers

// RoBERTa (Liu et al., 2019). XLM-R and CamemBERT are the same model with other vocabularies.
#include <ATen/ops/tanh.h>

#include "models/common/layered_encoder.h"
#include "models/common/post_norm_layer.h"
#include "models/common/summed_embeddings.h"
#include "models/common/transforms.h"

namespace mezzo::roberta {
namespace {

Family family(const char* model_type, const char* class_stem, int64_t vocab_size) {
  const StandardConfig defaults{
      .vocab_size = vocab_size, .pad_token_id = 1, .positions_follow_padding = true};
  const auto build = [=](const Config& config, EncoderParts parts) {
    const StandardConfig c = read_standard_config(config, defaults);
    return std::make_shared<LayeredEncoder<SummedEmbeddings, PostNormLayer>>(
        config, c, post_norm_options(c), pooler_for(parts));
  };
  return {.model_type = model_type,
          .encoder = build,
          .embeddings = {.table = "embeddings.word_embeddings.weight",
                         .output = "lm_head.decoder.weight"},
          .prefix = "roberta",
          .class_stem = class_stem,
          .text_head = first_token_head(at::tanh, linear_head().dropout),
          .token_head = linear_head(),
          .word_head = lm_head(),
          .layer_sizes = [=](const Config& c) {
            return layer_sizes_of(read_standard_config(c, defaults));
          }};
}

const Family* const kRoberta = register_family(family("roberta", "Roberta", 50265));
const Family* const kXlmRoberta = register_family(family("xlm-roberta", "XLMRoberta", 30522));
const Family* const kCamembert = register_family(family("camembert", "Camembert", 30522));

}  // namespace
}  // namespace mezzo::roberta

// ELECTRA (Clark et al., 2020): a post-norm encoder whose embeddings may be narrower than its
// layers.
#include "models/common/layered_encoder.h"
#include "models/common/post_norm_layer.h"
#include "models/common/summed_embeddings.h"
#include "models/common/transforms.h"

namespace mezzo::electra {
namespace {

StandardConfig read_config(const Config& config) {
  StandardConfig defaults{.hidden_size = 256, .num_attention_heads = 4, .intermediate_size = 1024};
  const int64_t embedding_size = config.size("embedding_size", 128);
  if (embedding_size != config.size("hidden_size", defaults.hidden_size)) {
    defaults.table_width = embedding_size;
  }
  return read_standard_config(config, defaults);
}

std::shared_ptr<Encoder> build(const Config& config, EncoderParts /*parts*/) {
  const StandardConfig c = read_config(config);
  return std::make_shared<LayeredEncoder<SummedEmbeddings, PostNormLayer>>(
      config, c, post_norm_options(c), Pooler::absent);
}

// Only a generator's checkpoint has this head.
Transform before_words(torch::nn::Module& model, const Config& config, int64_t width) {
  const StandardConfig c = read_config(config);
  const Linear dense =
      add_module(model, "generator_predictions.dense", Linear(width, c.embedding_width()));
  const LayerNorm norm = add_module(model, "generator_predictions.LayerNorm",
                                    LayerNorm(c.embedding_width(), c.layer_norm_eps));
  return dense_then_norm(dense, Activation::gelu, norm);
}

const Family* const kFamily = register_family(
    {.model_type = "electra",
     .encoder = build,
     .embeddings = {.table = "embeddings.word_embeddings.weight",
                    .output = "generator_lm_head.weight"},
     .class_stem = "Electra",
     .text_head = first_token_head(
         [](const at::Tensor& z) { return activate(z, Activation::gelu); }, linear_head().dropout),
     .token_head = linear_head(),
     .word_head = WordHead{.transform = before_words, .bias = "generator_lm_head.bias"},
     .layer_sizes = [](const Config& c) { return layer_sizes_of(read_config(c)); }});

}  // namespace
}  // namespace mezzo::electra

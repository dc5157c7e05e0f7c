// DistilBERT (Sanh et al., 2019): a post-norm encoder with no token types and no pooler.
#include <format>

#include "models/common/layered_encoder.h"
#include "models/common/post_norm_layer.h"
#include "models/common/summed_embeddings.h"
#include "models/common/transforms.h"

namespace mezzo::distilbert {
namespace {

constexpr double kNormEps = 1e-12;  // No key sets it.

// Transformers lets the standard names for the sizes overrule this family's.
StandardConfig read_config(const Config& config) {
  config.require_off({"pruned_heads", "quantization_config"});
  StandardConfig c{
      .vocab_size = config.size("vocab_size", 30522),
      .hidden_size = config.size("hidden_size", config.size("dim", 768)),
      .num_hidden_layers = config.layers("num_hidden_layers", config.layers("n_layers", 6)),
      .num_attention_heads = config.heads("num_attention_heads", config.heads("n_heads", 12)),
      .intermediate_size = config.size("hidden_dim", 3072),
      .hidden_act = config.activation("activation", Activation::gelu),
      .hidden_dropout_prob = config.fraction("dropout", 0.1),
      .attention_probs_dropout_prob = config.fraction("attention_dropout", 0.1),
      .max_position_embeddings = config.size("max_position_embeddings", 512),
      .type_vocab_size = 0,
      .layer_norm_eps = kNormEps};
  c.pad_token_id =
      config.is_null("pad_token_id") ? -1 : config.integer("pad_token_id", 0, 0, c.vocab_size - 1);
  const int64_t width = c.hidden_size;
  if (width % c.num_attention_heads != 0) {
    config.reject("n_heads", std::format("it must divide dim, which is {}", width));
  }
  config.check_size({{"vocab_size by dim", c.vocab_size, width},
                     {"max_position_embeddings by dim", c.max_position_embeddings, width},
                     {"dim by dim", width, width, 4 * c.num_hidden_layers},
                     {"hidden_dim by dim", c.intermediate_size, width, 2 * c.num_hidden_layers}});
  return c;
}

std::shared_ptr<Encoder> build(const Config& config, EncoderParts /*parts*/) {
  const StandardConfig c = read_config(config);
  PostNormOptions layer = post_norm_options(c);
  layer.mix_dropout = 0;
  layer.names = {.attention = "attention",
                 .projections = {"q_lin", "k_lin", "v_lin"},
                 .mix = "attention.out_lin",
                 .attention_norm = "sa_layer_norm",
                 .up = "ffn.lin1",
                 .down = "ffn.lin2",
                 .output_norm = "output_layer_norm"};
  return std::make_shared<LayeredEncoder<SummedEmbeddings, PostNormLayer>>(
      config, c, layer, Pooler::absent, "transformer.layer");
}

// sinusoidal_pos_embds says only how the table of positions starts.
void initialize(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (name != "embeddings.position_embeddings.weight" ||
      !config.flag("sinusoidal_pos_embds", false)) {
    initialize_normally(name, parameter, config);
    return;
  }
  const at::Tensor column = at::arange(parameter.size(1), at::kDouble);
  const at::Tensor is_odd = column.remainder(2);
  const at::Tensor angle = at::arange(parameter.size(0), at::kDouble).unsqueeze(1) /
                           at::pow(10000, (column - is_odd) / parameter.size(1));
  parameter.copy_(at::where(is_odd.eq(0), angle.sin(), angle.cos()));
}

Transform before_classes(torch::nn::Module& model, const Config& /*config*/, int64_t width) {
  return [dense = add_module(model, "pre_classifier", Linear(width, width))](
             const at::Tensor& states, bool /*training*/) mutable { return dense(states).relu(); };
}

Transform before_words(torch::nn::Module& model, const Config& config, int64_t width) {
  const Linear dense = add_module(model, "vocab_transform", Linear(width, width));
  return dense_then_norm(dense, read_config(config).hidden_act,
                         add_module(model, "vocab_layer_norm", LayerNorm(width, kNormEps)));
}

const Family* const kFamily = register_family(
    {.model_type = "distilbert",
     .encoder = build,
     .embeddings = {.table = "embeddings.word_embeddings.weight",
                    .output = "vocab_projector.weight"},
     .initialize = initialize,
     .class_stem = "DistilBert",
     .text_head = {before_classes,
                   [](const Config& c) { return c.fraction("seq_classif_dropout", 0.2); }},
     .token_head = {.dropout = [](const Config& c) { return c.fraction("dropout", 0.1); }},
     .word_head = WordHead{before_words, "vocab_projector.bias"},
     .answer_head =
         ClassHead{.dropout = [](const Config& c) { return c.fraction("qa_dropout", 0.1); },
                   .output = "qa_outputs"},
     .layer_sizes = [](const Config& c) { return layer_sizes_of(read_config(c)); },
     .lora_targets = {"q_lin", "v_lin"}});

}  // namespace
}  // namespace mezzo::distilbert

#include "models/t5/config.h"

#include <optional>
#include <string>
#include <string_view>

namespace mezzo::t5 {
namespace {

// `feed_forward_proj` is an activation's name, with "gated-" before it or not. The two keys that
// Transformers derives from it overrule it, once they have been saved.
void read_feed_forward(const Config& config, std::string_view fallback, T5Config& c) {
  constexpr std::string_view kGated = "gated-";
  const std::string kind = config.text("feed_forward_proj", fallback);
  const bool gated = kind.starts_with(kGated);
  const std::optional<Activation> named = activation_named(
      kind == "gated-gelu" ? "gelu_new" : std::string_view(kind).substr(gated ? kGated.size() : 0));
  if (!named) {
    config.reject("feed_forward_proj",
                  "Mezzo has only gelu, gelu_new, relu and silu, gated or not");
  }
  c.activation = config.activation("dense_act_fn", *named);
  c.gated = config.flag("is_gated_act", gated);
}

void check_size(const Config& config, const T5Config& c) {
  const int64_t attentions = c.num_layers + 2 * c.num_decoder_layers;
  const int64_t feed_forwards = c.num_layers + c.num_decoder_layers;
  config.check_size(
      {{"vocab_size by d_model", c.vocab_size, c.d_model, 2},
       {"d_model by d_model", c.d_model, c.d_model},  // A classifier's first layer.
       {"relative_attention_num_buckets by num_heads", c.relative_attention_num_buckets,
        c.num_heads, 2},
       {"num_heads times d_kv by d_model", c.num_heads * c.d_kv, c.d_model, 4 * attentions},
       {"d_ff by d_model", c.d_ff, c.d_model, (c.gated ? 3 : 2) * feed_forwards}});
}

}  // namespace

T5Config read_config(const Config& config) {
  config.require_off({"is_decoder", "pruned_heads", "quantization_config"});
  const bool mt5 = config.text("model_type", "t5") == "mt5";
  constexpr int64_t kMinBuckets = 4;  // Two for each direction: one exact, and one for the rest.

  // Transformers lets the standard names for the sizes overrule T5's.
  const int64_t layers = config.layers("num_layers", mt5 ? 8 : 6);
  T5Config c{
      .vocab_size = config.size("vocab_size", mt5 ? 250112 : 32128),
      .d_model = config.size("hidden_size", config.size("d_model", 512)),
      .d_kv = config.size("head_dim", config.size("d_kv", 64)),
      .d_ff = config.size("d_ff", mt5 ? 1024 : 2048),
      .num_layers = config.layers("num_hidden_layers", layers),
      .num_heads = config.heads("num_attention_heads", config.heads("num_heads", mt5 ? 6 : 8)),
      .relative_attention_num_buckets =
          config.integer("relative_attention_num_buckets", 32, kMinBuckets, Config::kMaxSize),
      .relative_attention_max_distance = config.size("relative_attention_max_distance", 128),
      .dropout_rate = config.fraction("dropout_rate", 0.1),
      .layer_norm_epsilon = config.epsilon("layer_norm_epsilon", 1e-6)};
  c.num_decoder_layers = config.layers("num_decoder_layers", layers);
  read_feed_forward(config, mt5 ? "gated-gelu" : "relu", c);
  // Before Transformers 5, an output layer was scaled if and only if it was tied.
  c.scale_decoder_outputs =
      !mt5 && config.flag("scale_decoder_outputs", config.flag("tie_word_embeddings", true));
  c.decoder_start_token_id =
      config.integer("decoder_start_token_id",
                     config.integer("pad_token_id", 0, 0, c.vocab_size - 1), 0, c.vocab_size - 1);
  c.eos_token_ids = config.integers("eos_token_id", {1}, 0, c.vocab_size - 1);

  if (c.relative_attention_max_distance <= c.relative_attention_num_buckets / 2) {
    config.reject("relative_attention_max_distance",
                  "it must be more than half of relative_attention_num_buckets");
  }
  check_size(config, c);
  return c;
}

}  // namespace mezzo::t5

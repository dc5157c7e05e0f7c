#include "models/modernbert/config.h"

#include <format>
#include <string>
#include <string_view>

namespace mezzo::modernbert {
namespace {

constexpr std::string_view kGlobal = "full_attention";
constexpr std::string_view kLocal = "sliding_attention";
constexpr double kMaxRotaryBase = 1e12;

double rotary_base(const Config& config, std::string_view layer_type, std::string_view older_key,
                   double fallback) {
  const Config rope = config.section("rope_parameters").section(layer_type);
  rope.require_others_off({"rope_type", "rope_theta"});
  rope.choice("rope_type", {"default"});
  return rope.real("rope_theta", config.real(older_key, fallback, 1, kMaxRotaryBase), 1,
                   kMaxRotaryBase);
}

std::vector<bool> local_layers(const Config& config) {
  const int64_t layers = config.layers("num_hidden_layers", 22);
  const int64_t period = config.size("global_attn_every_n_layers", 3);
  const std::vector<std::string> types = config.choices("layer_types", {kGlobal, kLocal});
  if (!types.empty() && std::ssize(types) != layers) {
    config.reject("layer_types", std::format("num_hidden_layers calls for {} of them", layers));
  }
  std::vector<bool> is_local(layers);
  for (int64_t i = 0; i < layers; ++i)
    is_local[i] = types.empty() ? i % period != 0 : types[i] == kLocal;
  return is_local;
}

}  // namespace

ModernBertConfig read_config(const Config& config) {
  config.require_off(
      {"mlp_bias", "rope_scaling", "is_causal", "pruned_heads", "quantization_config"});
  config.section("rope_parameters").require_others_off({kGlobal, kLocal});
  const int64_t width = config.size("hidden_size", 768);
  ModernBertConfig c{
      .vocab_size = config.size("vocab_size", 50368),
      .width = width,
      .inner = config.size("intermediate_size", 1152),
      .heads = config.heads("num_attention_heads", 12),
      .max_length = config.size("max_position_embeddings", 8192),
      .activation = config.activation("hidden_activation", Activation::gelu),
      .norm = {width, config.epsilon("norm_eps", 1e-5), config.flag("norm_bias", false)},
      .attention_bias = config.flag("attention_bias", false),
      .embedding_dropout = config.fraction("embedding_dropout", 0),
      .attention_dropout = config.fraction("attention_dropout", 0),
      .mlp_dropout = config.fraction("mlp_dropout", 0),
      .pools_mean = config.choice("classifier_pooling", {"cls", "mean"}) == "mean",
      .window = config.size("sliding_window", config.size("local_attention", 128) / 2),
      .is_local = local_layers(config),
      .global_rotary_base = rotary_base(config, kGlobal, "global_rope_theta", 160'000),
      .local_rotary_base = rotary_base(config, kLocal, "local_rope_theta", 10'000)};
  if (!config.is_null("pad_token_id")) {
    c.pad_token_id = config.integer("pad_token_id", 50283, 0, c.vocab_size - 1);
  }
  if (c.pad_token_id >= c.vocab_size) config.reject("pad_token_id", "it must be below vocab_size");
  if (width % (2 * c.heads) != 0) {
    config.reject(
        "num_attention_heads",
        std::format("it must divide hidden_size, which is {}, into heads of an even size", width));
  }
  const int64_t layers = std::ssize(c.is_local);
  config.check_size({{"vocab_size by hidden_size", c.vocab_size, width},
                     {"hidden_size by hidden_size", 3 * width, width, layers},
                     {"hidden_size by hidden_size", width, width, layers},
                     {"intermediate_size by hidden_size", 2 * c.inner, width, layers},
                     {"intermediate_size by hidden_size", c.inner, width, layers}});
  return c;
}

}  // namespace mezzo::modernbert

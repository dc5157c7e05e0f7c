#include "models/common/standard_config.h"

#include <algorithm>
#include <format>

namespace mezzo {

StandardConfig read_standard_keys(const Config& config, const StandardConfig& defaults) {
  config.choice("position_embedding_type", {"absolute"});
  config.require_off(
      {"is_decoder", "is_causal", "add_cross_attention", "pruned_heads", "quantization_config"});

  StandardConfig c = defaults;
  c.vocab_size = config.size("vocab_size", c.vocab_size);
  c.hidden_size = config.size("hidden_size", c.hidden_size);
  c.num_hidden_layers = config.layers("num_hidden_layers", c.num_hidden_layers);
  c.num_attention_heads = config.heads("num_attention_heads", c.num_attention_heads);
  c.intermediate_size = config.size("intermediate_size", c.intermediate_size);
  c.hidden_act = config.activation("hidden_act", c.hidden_act);
  c.hidden_dropout_prob = config.fraction("hidden_dropout_prob", c.hidden_dropout_prob);
  c.attention_probs_dropout_prob =
      config.fraction("attention_probs_dropout_prob", c.attention_probs_dropout_prob);
  c.max_position_embeddings = config.size("max_position_embeddings", c.max_position_embeddings);
  if (c.type_vocab_size > 0) c.type_vocab_size = config.size("type_vocab_size", c.type_vocab_size);
  config.number("initializer_range", 0);
  c.layer_norm_eps = config.epsilon("layer_norm_eps", c.layer_norm_eps);
  c.pad_token_id = config.is_null("pad_token_id")
                       ? -1
                       : config.integer("pad_token_id", c.pad_token_id, 0, c.vocab_size - 1);
  return c;
}

StandardConfig read_standard_config(const Config& config, const StandardConfig& defaults) {
  const StandardConfig c = read_standard_keys(config, defaults);
  if (c.hidden_size % c.num_attention_heads != 0) {
    config.reject("num_attention_heads",
                  std::format("it must divide hidden_size, which is {}", c.hidden_size));
  }
  if (c.positions_follow_padding && (c.pad_token_id < 0 || c.max_length() < 1)) {
    config.reject(
        "pad_token_id",
        "positions count on from it, so it must be from 0 to max_position_embeddings - 2");
  }
  const int64_t width = c.hidden_size;
  const int64_t layers = c.num_hidden_layers;
  config.check_size(
      {{"vocab_size by hidden_size", c.vocab_size, width},
       {"vocab_size, positions and types by embedding_size",
        c.vocab_size + c.max_position_embeddings + c.type_vocab_size + width, c.table_width},
       {"max_position_embeddings by hidden_size", c.max_position_embeddings, width},
       {"type_vocab_size by hidden_size", c.type_vocab_size, width},
       {"hidden_size by hidden_size", width, width, 4 * layers},
       {"intermediate_size by hidden_size", c.intermediate_size, width, 2 * layers}});
  return c;
}

LayerSizes layer_sizes_of(const StandardConfig& c) {
  return {c.num_attention_heads, std::max<int64_t>(c.hidden_size / c.num_attention_heads, 1),
          c.intermediate_size,   c.hidden_act,
          c.layer_norm_eps,      c.hidden_dropout_prob};
}

ClassHead linear_head(double hidden_dropout_prob) {
  return {.dropout = [=](const Config& config) {
    return config.fraction("classifier_dropout",
                           config.fraction("hidden_dropout_prob", hidden_dropout_prob));
  }};
}

}  // namespace mezzo

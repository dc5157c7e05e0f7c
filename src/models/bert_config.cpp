#include "models/bert_config.h"

#include <format>

namespace mezzo {

BertConfig read_bert_settings(const Config& config, const BertConfig& defaults) {
  config.choice("position_embedding_type", {"absolute"});
  config.require_off(
      {"is_decoder", "is_causal", "add_cross_attention", "pruned_heads", "quantization_config"});

  BertConfig c = defaults;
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
  c.type_vocab_size = config.size("type_vocab_size", c.type_vocab_size);
  c.initializer_range = config.number("initializer_range", c.initializer_range);
  c.layer_norm_eps = config.epsilon("layer_norm_eps", c.layer_norm_eps);
  c.pad_token_id = config.is_null("pad_token_id")
                       ? -1
                       : config.integer("pad_token_id", c.pad_token_id, 0, c.vocab_size - 1);
  return c;
}

BertConfig read_bert_config(const Config& config) {
  const BertConfig c = read_bert_settings(config, {});
  if (c.hidden_size % c.num_attention_heads != 0) {
    config.reject("num_attention_heads",
                  std::format("it must divide hidden_size, which is {}", c.hidden_size));
  }
  const int64_t width = c.hidden_size;
  const int64_t layers = c.num_hidden_layers;
  config.check_size({{"vocab_size by hidden_size", c.vocab_size, width},
                     {"max_position_embeddings by hidden_size", c.max_position_embeddings, width},
                     {"type_vocab_size by hidden_size", c.type_vocab_size, width},
                     {"hidden_size by hidden_size", width, width, 4 * layers},
                     {"intermediate_size by hidden_size", c.intermediate_size, width, 2 * layers}});
  return c;
}

Config to_config(const BertConfig& bert) {
  Config config(R"({"model_type": "bert", "pad_token_id": null})", "BertConfig");
  config.set("vocab_size", bert.vocab_size);
  config.set("hidden_size", bert.hidden_size);
  config.set("num_hidden_layers", bert.num_hidden_layers);
  config.set("num_attention_heads", bert.num_attention_heads);
  config.set("intermediate_size", bert.intermediate_size);
  config.set("hidden_act", bert.hidden_act);
  config.set("hidden_dropout_prob", bert.hidden_dropout_prob);
  config.set("attention_probs_dropout_prob", bert.attention_probs_dropout_prob);
  config.set("max_position_embeddings", bert.max_position_embeddings);
  config.set("type_vocab_size", bert.type_vocab_size);
  config.set("initializer_range", bert.initializer_range);
  config.set("layer_norm_eps", bert.layer_norm_eps);
  if (bert.pad_token_id != -1) config.set("pad_token_id", bert.pad_token_id);
  return config;
}

}  // namespace mezzo

#include "models/mobilebert_config.h"

#include <format>

#include "models/bert_config.h"

namespace mezzo {

MobileBertConfig read_mobilebert_config(const Config& config) {
  MobileBertConfig c{read_bert_settings(config, {.hidden_size = 512,
                                                 .num_hidden_layers = 24,
                                                 .num_attention_heads = 4,
                                                 .intermediate_size = 512,
                                                 .hidden_act = Activation::relu,
                                                 .hidden_dropout_prob = 0})};
  c.embedding_size = config.size("embedding_size", 128);
  c.trigram_input = config.flag("trigram_input", true);
  c.use_bottleneck = config.flag("use_bottleneck", true);
  c.inner_size = c.use_bottleneck ? config.size("intra_bottleneck_size", 128) : c.hidden_size;
  c.use_bottleneck_attention = config.flag("use_bottleneck_attention", false);
  c.key_query_shared_bottleneck = config.flag("key_query_shared_bottleneck", true);
  c.num_feedforward_networks = config.layers("num_feedforward_networks", 4);
  c.norm = config.choice("normalization_type", {"no_norm", "layer_norm"}) == "no_norm"
               ? kernels::NormKind::none
               : kernels::NormKind::layer;
  c.classifier_activation = config.flag("classifier_activation", true);

  if (c.inner_size % c.num_attention_heads != 0) {
    config.reject("num_attention_heads",
                  std::format("it must divide the attention's width, which is {}", c.inner_size));
  }
  if (c.inner_size != c.hidden_size && !c.use_bottleneck_attention &&
      !c.key_query_shared_bottleneck) {
    config.reject(
        "key_query_shared_bottleneck",
        "queries and keys need a bottleneck when intra_bottleneck_size is not hidden_size");
  }
  return c;
}

}  // namespace mezzo

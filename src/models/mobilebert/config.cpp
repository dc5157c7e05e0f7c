#include "models/mobilebert/config.h"

#include <format>

#include "models/common/standard_config.h"

namespace mezzo::mobilebert {
namespace {

void check_size(const Config& config, const MobileBertConfig& c) {
  const int64_t width = c.hidden_size;
  const int64_t layers = c.num_hidden_layers;
  const int64_t networks = layers * c.num_feedforward_networks;
  config.check_layers(networks, "num_hidden_layers times num_feedforward_networks");
  config.check_size({{"vocab_size by embedding_size", c.vocab_size, c.embedding_size},
                     {"vocab_size by hidden_size", c.vocab_size, width},  // What predicts words.
                     {"embedding_size by hidden_size", 3 * c.embedding_size, width},
                     {"max_position_embeddings by hidden_size", c.max_position_embeddings, width},
                     {"type_vocab_size by hidden_size", c.type_vocab_size, width},
                     {"hidden_size by hidden_size", width, width},
                     {"intra_bottleneck_size by hidden_size", c.inner_size, width, 4 * layers},
                     {"intra_bottleneck_size by itself", c.inner_size, c.inner_size, 3 * layers},
                     {"intermediate_size by intra_bottleneck_size", c.intermediate_size,
                      c.inner_size, 2 * networks}});
}

}  // namespace

MobileBertConfig read_config(const Config& config) {
  MobileBertConfig c{read_standard_keys(config, {.hidden_size = 512,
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
  c.normalizes = config.choice("normalization_type", {"no_norm", "layer_norm"}) == "layer_norm";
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
  check_size(config, c);
  return c;
}

}  // namespace mezzo::mobilebert

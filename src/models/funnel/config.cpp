#include "models/funnel/config.h"

#include <format>
#include <numeric>

namespace mezzo::funnel {
namespace {

void check_size(const Config& config, const FunnelConfig& c) {
  config.check_layers(std::inner_product(c.block_sizes.begin(), c.block_sizes.end(),
                                         c.block_repeats.begin(), int64_t{0}),
                      "block_sizes times block_repeats");
  const int64_t layers =
      std::accumulate(c.block_sizes.begin(), c.block_sizes.end(), c.num_decoder_layers);
  const int64_t inner = c.n_head * c.d_head;
  config.check_size({{"vocab_size by d_model", c.vocab_size, c.d_model},
                     {"d_model by d_model", c.d_model, c.d_model},  // A classifier's first layer.
                     {"n_head times d_head by d_model", inner, c.d_model, 5 * layers},
                     {"n_head times d_head by n_head", inner, 2 * c.n_head},  // For token types.
                     {"d_inner by d_model", c.d_inner, c.d_model, 2 * layers}});
}

}  // namespace

FunnelConfig read_config(const Config& config) {
  config.require_off({"pruned_heads", "quantization_config"});
  config.choice("attention_type", {"relative_shift", "factorized"});

  // Transformers lets the standard names for the sizes overrule Funnel's.
  FunnelConfig c{
      .vocab_size = config.size("vocab_size", 30522),
      .block_sizes = config.integers("block_sizes", {4, 4, 4}, 1, Config::kMaxLayers),
      .num_decoder_layers = config.integer("num_decoder_layers", 2, 0, Config::kMaxLayers),
      .d_model = config.size("hidden_size", config.size("d_model", 768)),
      .n_head = config.heads("num_attention_heads", config.heads("n_head", 12)),
      .d_head = config.size("d_head", 64),
      .d_inner = config.size("d_inner", 3072),
      .hidden_act = config.activation("hidden_act", Activation::gelu_tanh),
      .hidden_dropout = config.fraction("hidden_dropout", 0.1),
      .attention_dropout = config.fraction("attention_dropout", 0.1),
      .activation_dropout = config.fraction("activation_dropout", 0),
      .layer_norm_eps = config.epsilon("layer_norm_eps", 1e-9),
      .max_pooling = config.choice("pooling_type", {"mean", "max"}) == "max",
      .separate_cls = config.flag("separate_cls", true),
      .truncate_seq = config.flag("truncate_seq", true),
      .pool_q_only = config.flag("pool_q_only", true)};
  c.pad_token_id = config.integer("pad_token_id", -1, 0, c.vocab_size - 1);
  c.block_repeats = config.integers("block_repeats", std::vector<int64_t>(c.block_sizes.size(), 1),
                                    1, Config::kMaxLayers);

  // Each block doubles the distance between tokens.
  constexpr size_t kMaxBlocks = 24;
  if (c.block_sizes.size() > kMaxBlocks) {
    config.reject("block_sizes", std::format("there can be at most {} blocks", kMaxBlocks));
  }
  if (c.block_repeats.size() != c.block_sizes.size()) {
    config.reject("block_repeats", "it must be as long as block_sizes");
  }
  if (c.d_model % 2 != 0) config.reject("d_model", "it must be even, to hold sines and cosines");
  check_size(config, c);
  return c;
}

}  // namespace mezzo::funnel

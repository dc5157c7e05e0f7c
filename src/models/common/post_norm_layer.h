#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "mezzo/core/modules.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"
#include "mezzo/nn/sublayers.h"
#include "models/common/run_layers.h"
#include "models/common/standard_config.h"

namespace mezzo {

struct PostNormNames {
  std::string attention = "attention.self";
  std::array<std::string, 3> projections{"query", "key", "value"};
  std::string mix = "attention.output.dense";
  std::string attention_norm = "attention.output.LayerNorm";
  std::string up = "intermediate.dense";
  std::string down = "output.dense";
  std::string output_norm = "output.LayerNorm";
};

struct PostNormOptions {
  int64_t width;
  LayerSizes sizes;          // Its dropout is that of the feed-forward network's output.
  double attention_dropout;  // On the probabilities.
  double mix_dropout = sizes.dropout;
  double inner_dropout = 0;  // After the activation.
  PostNormNames names{};
};

inline PostNormOptions post_norm_options(const StandardConfig& c) {
  return {c.hidden_size, layer_sizes_of(c), c.attention_probs_dropout_prob};
}

// The transformer layer of Vaswani et al.
class PostNormLayer : public StackedLayer {
 public:
  explicit PostNormLayer(const PostNormOptions& o) : options_(o) {
    const auto& [heads, head_dim, inner, activation, eps, dropout] = o.sizes;
    attention_ = add_module(*this, o.names.attention,
                            Attention(AttentionOptions{.width = o.width,
                                                       .heads = heads,
                                                       .head_dim = head_dim,
                                                       .dropout = o.attention_dropout,
                                                       .names = o.names.projections}));
    mix_ = add_module(*this, o.names.mix, Linear(heads * head_dim, o.width));
    attention_norm_ = add_module(*this, o.names.attention_norm, LayerNorm(o.width, eps));
    up_ = add_module(*this, o.names.up, Linear(o.width, inner));
    down_ = add_module(*this, o.names.down, Linear(inner, o.width));
    output_norm_ = add_module(*this, o.names.output_norm, LayerNorm(o.width, eps));
  }

  // [tokens, width] to [rows, width]
  at::Tensor forward(const at::Tensor& x, const Packing& packing, const OutputRows& rows,
                     const AttentionMask& mask = {}) {
    const at::Tensor queries = rows(x);
    const at::Tensor h =
        queries.is_same(x)
            ? attend_and_norm(attention_, mix_, {attention_norm_, options_.mix_dropout}, x, packing,
                              mask)
            : attention_norm_->add_and_norm(
                  mix_(attention_->attend(queries, rows.packing(), x, x, packing, mask)), queries,
                  options_.mix_dropout);
    return feed_forward_and_norm(h, up_, options_.sizes.activation, down_,
                                 is_training() ? options_.inner_dropout : 0,
                                 {output_norm_, options_.sizes.dropout});
  }

 private:
  PostNormOptions options_;
  Attention attention_{nullptr};
  Linear mix_{nullptr};
  LayerNorm attention_norm_{nullptr};
  Linear up_{nullptr};
  Linear down_{nullptr};
  LayerNorm output_norm_{nullptr};
};

}  // namespace mezzo

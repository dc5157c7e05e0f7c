#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/core/modules.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_stack.h"
#include "mezzo/nn/positions.h"
#include "models/modernbert/config.h"

namespace mezzo::modernbert {

// The residual stream is `sum + update`. The next norm adds the two in its own pass.
struct Stream {
  at::Tensor sum;
  at::Tensor update;
};

// A pre-norm layer with rotary positions and a gated feed-forward network.
class Layer : public StackedLayer {
 public:
  Layer(const ModernBertConfig& c, int64_t depth)
      : scores_{.heads = c.heads, .dropout = c.attention_dropout},
        activation_(c.activation),
        mlp_dropout_(c.mlp_dropout) {
    const auto linear = [this](const char* path, int64_t in, int64_t out, bool bias) {
      return add_module(*this, path, Linear(torch::nn::LinearOptions(in, out).bias(bias)));
    };
    if (c.is_local[depth]) scores_.window = c.window;
    // The embeddings' norm serves the first layer.
    if (depth > 0) attention_norm_ = add_module(*this, "attn_norm", LayerNorm(c.norm));
    project_ = linear("attn.Wqkv", c.width, 3 * c.width, c.attention_bias);
    mix_ = linear("attn.Wo", c.width, c.width, c.attention_bias);
    mlp_norm_ = add_module(*this, "mlp_norm", LayerNorm(c.norm));
    up_ = linear("mlp.Wi", c.width, 2 * c.inner, false);
    down_ = linear("mlp.Wo", c.inner, c.width, false);
  }

  bool is_local() const { return scores_.window.has_value(); }

  Stream forward(const Stream& stream, const Packing& packing, const Rotary& rotary) {
    const SumAndNorm x = attention_norm_ ? attention_norm_->sum_and_norm(stream.update, stream.sum)
                                         : SumAndNorm{stream.sum, stream.sum};
    ScoreOptions scores = scores_;
    if (!is_training()) scores.dropout = 0;
    const std::vector<at::Tensor> qkv = project_->forward_parts(x.normalized, 3);
    const at::Tensor heads =
        attention(rotary(qkv[0]), rotary(qkv[1]), qkv[2], packing, packing, scores);
    const SumAndNorm h = mlp_norm_->sum_and_norm(mix_(heads), x.sum, scores.dropout);
    return {h.sum, stacked_feed_forward(h.normalized, up_, activation_, down_,
                                        is_training() ? mlp_dropout_ : 0)};
  }

 private:
  ScoreOptions scores_;
  Activation activation_;
  double mlp_dropout_;
  LayerNorm attention_norm_{nullptr};
  Linear project_{nullptr};
  Linear mix_{nullptr};
  LayerNorm mlp_norm_{nullptr};
  Linear up_{nullptr};
  Linear down_{nullptr};
};

}  // namespace mezzo::modernbert

#pragma once

#include <cstdint>

#include "mezzo/models/bert.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"
#include "models/modules.h"
#include "models/run_layers.h"

namespace mezzo {

struct BertLayerOptions {
  int64_t width;
  int64_t heads;
  int64_t head_dim;
  int64_t inner;
  Activation activation;
  double eps;
  double dropout;            // On the output of each sublayer.
  double attention_dropout;  // On the probabilities.
  double inner_dropout = 0;  // After the activation, where BERT has none.
};

// The post-norm transformer layer, under BERT's names.
class BertLayer : public StackedLayer {
 public:
  explicit BertLayer(const BertLayerOptions& o)
      : options_(o),
        attention_(add(*this, "attention.self",
                       Attention(AttentionOptions{.width = o.width,
                                                  .heads = o.heads,
                                                  .head_dim = o.head_dim,
                                                  .dropout = o.attention_dropout}))),
        mix_(add(*this, "attention.output.dense", Linear(o.heads * o.head_dim, o.width))),
        attention_norm_(add(*this, "attention.output.LayerNorm", LayerNorm(o.width, o.eps))),
        up_(add(*this, "intermediate.dense", Linear(o.width, o.inner))),
        down_(add(*this, "output.dense", Linear(o.inner, o.width))),
        output_norm_(add(*this, "output.LayerNorm", LayerNorm(o.width, o.eps))) {}

  explicit BertLayer(const BertConfig& c)
      : BertLayer(BertLayerOptions{.width = c.hidden_size,
                                   .heads = c.num_attention_heads,
                                   .head_dim = c.hidden_size / c.num_attention_heads,
                                   .inner = c.intermediate_size,
                                   .activation = c.hidden_act,
                                   .eps = c.layer_norm_eps,
                                   .dropout = c.hidden_dropout_prob,
                                   .attention_dropout = c.attention_probs_dropout_prob}) {}

  // [tokens, width] to [rows, width]
  at::Tensor forward(const at::Tensor& x, const Packing& packing, const OutputRows& rows) {
    const at::Tensor queries = rows(x);
    const at::Tensor h = attention_norm_->add_and_norm(
        mix_(attention_->attend(queries, rows.packing(), x, x, packing)), queries,
        options_.dropout);
    const at::Tensor y = feed_forward(h, up_, options_.activation, down_,
                                      is_training() ? options_.inner_dropout : 0);
    return output_norm_->add_and_norm(y, h, options_.dropout);
  }

 private:
  BertLayerOptions options_;
  Attention attention_;
  Linear mix_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
};

}  // namespace mezzo

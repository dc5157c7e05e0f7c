#include "models/heads/document_encoder.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <format>

#include "mezzo/nn/attention.h"
#include "models/bert_config.h"
#include "models/family.h"
#include "models/funnel_config.h"
#include "models/mobilebert_config.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "models/t5_config.h"
#include "nn/feed_forward.h"

namespace mezzo {
namespace {

constexpr int64_t kParagraphLayers = 2;

struct ParagraphLayerSizes {
  int64_t heads;
  int64_t head_dim;
  int64_t inner;
  Activation activation;
  double dropout;
  double eps;
};

ParagraphLayerSizes paragraph_layer_sizes(const Config& config) {
  const std::string_view type = family_of(config).model_type;
  if (type == "funnel") {
    const FunnelConfig c = read_funnel_config(config);
    return {c.n_head, c.d_head, c.d_inner, c.hidden_act, c.hidden_dropout, c.layer_norm_eps};
  }
  if (type == "t5" || type == "mt5") {
    const T5Config c = read_t5_config(config);
    return {c.num_heads, c.d_kv, c.d_ff, c.activation, c.dropout_rate, c.layer_norm_epsilon};
  }
  const auto like_bert = [](const BertConfig& c) -> ParagraphLayerSizes {
    const int64_t head_dim = std::max<int64_t>(c.hidden_size / c.num_attention_heads, 1);
    return {c.num_attention_heads, head_dim,        c.intermediate_size, c.hidden_act,
            c.hidden_dropout_prob, c.layer_norm_eps};
  };
  return type == "mobilebert" ? like_bert(read_mobilebert_config(config))
                              : like_bert(read_bert_config(config));
}

// [positions, width], as in LexGLUE: positions count from 1, and unlike in Vaswani et al. each
// column has a frequency of its own.
at::Tensor paragraph_sinusoids(int64_t positions, int64_t width) {
  const at::Tensor column = at::arange(width, at::kDouble);
  const at::Tensor position = at::arange(1, positions + 1, at::kDouble).unsqueeze(1);
  const at::Tensor angle = position / at::pow(10000, column * 2 / width);
  return at::where(column.remainder(2).eq(0), angle.sin(), angle.cos()).to(at::kFloat);
}

}  // namespace

// PyTorch's TransformerEncoderLayer, packed.
class ParagraphLayer : public torch::nn::Module {
 public:
  ParagraphLayer(int64_t width, const ParagraphLayerSizes& c)
      : dropout_(c.dropout),
        activation_(c.activation),
        attention_(add(
            *this, "attention.self",
            Attention(AttentionOptions{
                .width = width, .heads = c.heads, .head_dim = c.head_dim, .dropout = c.dropout}))),
        mix_(add(*this, "attention.output.dense", Linear(c.heads * c.head_dim, width))),
        attention_norm_(add(*this, "attention.output.LayerNorm", LayerNorm(width, c.eps))),
        up_(add(*this, "intermediate.dense", Linear(width, c.inner))),
        down_(add(*this, "output.dense", Linear(c.inner, width))),
        output_norm_(add(*this, "output.LayerNorm", LayerNorm(width, c.eps))) {}

  at::Tensor forward(const at::Tensor& x, const Packing& documents) {
    const at::Tensor context = attention_->forward(x, documents);
    const at::Tensor h = attention_norm_->add_and_norm(mix_(context), x, dropout_);
    const at::Tensor y = feed_forward(h, up_, activation_, down_, is_training() ? dropout_ : 0);
    return output_norm_->add_and_norm(y, h, dropout_);
  }

 private:
  double dropout_;
  Activation activation_;
  Attention attention_;
  Linear mix_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
};

DocumentEncoder::DocumentEncoder(const Config& config, int64_t width, int64_t max_segments)
    : positions_(add(*this, "position_embeddings",
                     Embedding("the paragraph position", max_segments, width))) {
  const ParagraphLayerSizes sizes = paragraph_layer_sizes(config);
  for (int64_t i = 0; i < kParagraphLayers; ++i) {
    layers_.push_back(
        add(*this, std::format("layer.{}", i), std::make_shared<ParagraphLayer>(width, sizes)));
  }
  norm_ = add(*this, "LayerNorm", LayerNorm(width, sizes.eps));
  initialize(*this, config);
  start_positions(0, max_segments);
}

at::Tensor DocumentEncoder::forward(const at::Tensor& paragraphs, const Packing& documents) {
  at::Tensor x = paragraphs + positions_(positions_of(documents));
  for (const auto& layer : layers_) x = layer->forward(x, documents);

  std::vector<int64_t> lengths(documents.sequences());
  for (int64_t i = 0; i < documents.sequences(); ++i) lengths[i] = documents.length(i);
  std::vector<at::Tensor> pooled = norm_(x).split_with_sizes(lengths);
  for (at::Tensor& document : pooled) document = document.amax(0);
  return at::stack(pooled);
}

void DocumentEncoder::start_positions(int64_t kept, int64_t total) {
  const at::Tensor& table = positions_->weight();
  table.set_data(at::cat({table.detach().slice(0, 0, kept),
                          paragraph_sinusoids(total, table.size(1)).slice(0, kept)}));
}

}  // namespace mezzo

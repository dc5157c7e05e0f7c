#include "models/heads/document_encoder.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <format>

#include "models/bert_config.h"
#include "models/bert_layer.h"
#include "models/family.h"
#include "models/funnel_config.h"
#include "models/mobilebert_config.h"
#include "models/modules.h"
#include "models/sequences.h"
#include "models/t5_config.h"

namespace mezzo {
namespace {

constexpr int64_t kParagraphLayers = 2;

// PyTorch's TransformerEncoderLayer, which has one rate for all its dropouts, in the encoder's
// sizes.
BertLayerOptions paragraph_layer(const Config& config, int64_t width) {
  const auto layer = [&](int64_t heads, int64_t head_dim, int64_t inner, Activation activation,
                         double eps, double rate) -> BertLayerOptions {
    return {width, heads, head_dim, inner, activation, eps, rate, rate, rate};
  };
  const std::string_view type = family_of(config).model_type;
  if (type == "funnel") {
    const FunnelConfig c = read_funnel_config(config);
    return layer(c.n_head, c.d_head, c.d_inner, c.hidden_act, c.layer_norm_eps, c.hidden_dropout);
  }
  if (type == "t5" || type == "mt5") {
    const T5Config c = read_t5_config(config);
    return layer(c.num_heads, c.d_kv, c.d_ff, c.activation, c.layer_norm_epsilon, c.dropout_rate);
  }
  const auto like_bert = [&](const BertConfig& c) {
    const int64_t head_dim = std::max<int64_t>(c.hidden_size / c.num_attention_heads, 1);
    return layer(c.num_attention_heads, head_dim, c.intermediate_size, c.hidden_act,
                 c.layer_norm_eps, c.hidden_dropout_prob);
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

HierarchicalClassifier::DocumentEncoder::DocumentEncoder(const Config& config, int64_t width,
                                                         int64_t max_segments)
    : positions_(add(*this, "position_embeddings",
                     Embedding(EmbeddingOptions{.entries = max_segments,
                                                .width = width,
                                                .name = "the paragraph position",
                                                .deviation = 0}))) {
  const BertLayerOptions options = paragraph_layer(config, width);
  for (int64_t i = 0; i < kParagraphLayers; ++i) {
    layers_.push_back(add(*this, std::format("layer.{}", i), std::make_shared<BertLayer>(options)));
  }
  norm_ = add(*this, "LayerNorm", LayerNorm(width, options.eps));
  initialize(*this, config);
  start_positions(0, max_segments);
}

at::Tensor HierarchicalClassifier::DocumentEncoder::forward(const at::Tensor& paragraphs,
                                                            const Packing& documents) {
  const at::Tensor x = run_layers(layers_, paragraphs + positions_(positions_of(documents)),
                                  documents, OutputRows::all(documents));

  std::vector<int64_t> lengths(documents.sequences());
  for (int64_t i = 0; i < documents.sequences(); ++i) lengths[i] = documents.length(i);
  std::vector<at::Tensor> pooled = norm_(x).split_with_sizes(lengths);
  for (at::Tensor& document : pooled) document = document.amax(0);
  return at::stack(pooled);
}

void HierarchicalClassifier::DocumentEncoder::start_positions(int64_t kept, int64_t total) {
  const at::Tensor& table = positions_->weight;
  table.set_data(at::cat({table.detach().slice(0, 0, kept),
                          paragraph_sinusoids(total, table.size(1)).slice(0, kept)}));
}

}  // namespace mezzo

#include "models/heads/classifiers/document_encoder.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <format>

#include "mezzo/core/modules.h"
#include "models/common/post_norm_layer.h"
#include "models/common/sequences.h"
#include "models/loading/families.h"

namespace mezzo {
namespace {

constexpr int64_t kParagraphLayers = 2;

// PyTorch's TransformerEncoderLayer, which has one rate for all its dropouts, in the encoder's
// sizes.
PostNormOptions paragraph_layer(const Config& config, int64_t width) {
  const Family& family = family_of(config);
  const int64_t heads = std::max<int64_t>(width / 64, 1);
  const LayerSizes sizes =
      family.layer_sizes ? family.layer_sizes(config) : LayerSizes{heads, width / heads, 4 * width};
  return {width, sizes, sizes.dropout, sizes.dropout, sizes.dropout};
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
    : positions_(add_module(*this, "position_embeddings",
                            Embedding(EmbeddingOptions{.entries = max_segments,
                                                       .width = width,
                                                       .name = "the paragraph position",
                                                       .deviation = 0}))) {
  const PostNormOptions options = paragraph_layer(config, width);
  for (int64_t i = 0; i < kParagraphLayers; ++i) {
    layers_.push_back(
        add_module(*this, std::format("layer.{}", i), std::make_shared<PostNormLayer>(options)));
  }
  norm_ = add_module(*this, "LayerNorm", LayerNorm(width, options.sizes.eps));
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

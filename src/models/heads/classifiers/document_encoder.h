#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "mezzo/core/packing.h"
#include "mezzo/models/config.h"
#include "mezzo/models/hierarchical_classifier.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/layer_norm.h"

namespace mezzo {

class PostNormLayer;

// The upper half of a hierarchical model, with the layer sizes of the encoder in `config`.
class HierarchicalClassifier::DocumentEncoder : public torch::nn::Module {
 public:
  DocumentEncoder(const Config& config, int64_t width, int64_t max_segments);

  // [paragraphs, width] to [documents, width]
  at::Tensor forward(const at::Tensor& paragraphs, const Packing& documents);

  int64_t max_segments() const { return positions_->weight.size(0); }

  // Keeps the first `kept` positions, and follows them with sinusoids up to `total`.
  void start_positions(int64_t kept, int64_t total);

 private:
  Embedding positions_;
  std::vector<std::shared_ptr<PostNormLayer>> layers_;
  LayerNorm norm_{nullptr};
};

}  // namespace mezzo

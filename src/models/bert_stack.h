#pragma once

#include <format>
#include <memory>
#include <vector>

#include "models/family.h"
#include "models/modules.h"
#include "models/run_layers.h"
#include "models/sequences.h"

namespace mezzo {

// An encoder of BERT's outline and names: embeddings, a stack of like layers, and a pooler.
template <class Embeddings, class Layer>
class BertStack final : public FamilyEncoder {
 public:
  // `Settings` is or extends BertConfig, and constructs the embeddings and each layer. Unless
  // `uses_pooler`, a classifier reads the first token's state as it is.
  template <class Settings>
  BertStack(const Config& config, const Settings& c, EncoderParts parts, bool uses_pooler = true)
      : FamilyEncoder(config),
        width_(c.hidden_size),
        vocab_size_(c.vocab_size),
        max_length_(c.max_position_embeddings),
        uses_pooler_(uses_pooler),
        embeddings_(add(*this, "embeddings", std::make_shared<Embeddings>(c))) {
    for (int64_t i = 0; i < c.num_hidden_layers; ++i) {
      layers_.push_back(add(*this, std::format("encoder.layer.{}", i), std::make_shared<Layer>(c)));
    }
    if (parts.pooler && uses_pooler) pooler_ = add(*this, "pooler.dense", Linear(width_, width_));
  }

  at::Tensor forward(const Batch& batch) override {
    return encode(batch, OutputRows::all(batch.packing));
  }
  at::Tensor states_at(const Batch& batch, at::IntArrayRef rows) override {
    return encode(batch, OutputRows::at(batch.packing, rows));
  }
  at::Tensor pooled(const Batch& batch) override {
    return uses_pooler_ ? pool_with(pooler_, first_states(batch)) : first_states(batch);
  }

  int64_t width() const override { return width_; }
  int64_t vocab_size() const override { return vocab_size_; }
  int64_t max_length() const override { return max_length_; }

 private:
  at::Tensor encode(const Batch& batch, const OutputRows& wanted) {
    check_batch(batch, max_length_);
    return run_layers(layers_, embeddings_->forward(batch), batch.packing, wanted);
  }

  int64_t width_;
  int64_t vocab_size_;
  int64_t max_length_;
  bool uses_pooler_;
  std::shared_ptr<Embeddings> embeddings_;
  std::vector<std::shared_ptr<Layer>> layers_;
  Linear pooler_{nullptr};
};

}  // namespace mezzo

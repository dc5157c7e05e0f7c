#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "mezzo/nn/linear.h"
#include "models/common/run_layers.h"
#include "models/common/standard_config.h"

namespace mezzo {

// Where a family's pooler is absent, a classifier reads the first token's state as it is.
enum class Pooler : std::uint8_t { absent, left_out, built };

inline Pooler pooler_for(EncoderParts parts) {
  return parts.pooler ? Pooler::built : Pooler::left_out;
}

inline at::Tensor pool(Linear& pooler, const at::Tensor& first_states) {
  if (!pooler) fail("this encoder was loaded under a head that needs no pooler; use first_states");
  return pooler(first_states).tanh();
}

// Embeddings, a stack of like layers, and perhaps a pooler.
template <class Embeddings, class Layer>
class LayeredEncoder final : public Encoder {
 public:
  // `c` is or extends a StandardConfig, and constructs the embeddings. `layer` constructs each
  // layer, below the module `stack`.
  LayeredEncoder(const Config& config, const auto& c, const auto& layer, Pooler pooler,
                 const std::string& stack = "encoder.layer")
      : Encoder(config),
        sizes_(static_cast<const StandardConfig&>(c)),
        has_pooler_(pooler != Pooler::absent),
        embeddings_(add_module(*this, "embeddings", std::make_shared<Embeddings>(c))) {
    if (c.table_width > 0) {
      widen_ = add_module(*this, "embeddings_project", Linear(c.table_width, c.hidden_size));
    }
    for (int64_t i = 0; i < c.num_hidden_layers; ++i) {
      layers_.push_back(
          add_module(*this, stack + '.' + std::to_string(i), std::make_shared<Layer>(layer)));
    }
    if (pooler == Pooler::built) {
      pooler_ = add_module(*this, "pooler.dense", Linear(c.hidden_size, c.hidden_size));
    }
  }

  at::Tensor forward(const Batch& batch) override {
    return encode(batch, OutputRows::all(batch.packing));
  }

  at::Tensor states_at(const Batch& batch, at::IntArrayRef rows) override {
    return encode(batch, OutputRows::at(batch.packing, rows));
  }

  at::Tensor pooled(const Batch& batch) override {
    if (!has_pooler_) return first_states(batch);
    return pool(pooler_, first_states(batch));
  }

  int64_t width() const override { return sizes_.hidden_size; }
  int64_t vocab_size() const override { return sizes_.vocab_size; }
  int64_t max_length() const override { return sizes_.max_length(); }

 private:
  at::Tensor encode(const Batch& batch, const OutputRows& wanted) {
    check_batch(batch);
    const at::Tensor embedded = embeddings_->forward(batch);
    return run_layers(layers_, widen_ ? widen_(embedded) : embedded, batch.packing, wanted);
  }

  StandardConfig sizes_;
  bool has_pooler_;
  std::shared_ptr<Embeddings> embeddings_;
  Linear widen_{nullptr};
  std::vector<std::shared_ptr<Layer>> layers_;
  Linear pooler_{nullptr};
};

}  // namespace mezzo

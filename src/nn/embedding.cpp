#include "mezzo/nn/embedding.h"

#include <utility>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "ops/embedding.h"

namespace mezzo {

EmbeddingImpl::EmbeddingImpl(int64_t entries, int64_t width)
    : EmbeddingImpl(EmbeddingOptions{entries, width}) {}

EmbeddingImpl::EmbeddingImpl(EmbeddingOptions options) : options_(std::move(options)) {
  const EmbeddingOptions& o = options_;
  if (o.entries <= 0 || o.width <= 0 || o.padding_id < -1 || o.padding_id >= o.entries ||
      !(o.deviation >= 0)) {
    fail("Embedding: cannot make {} rows of width {}, with padding_id {} and deviation {}",
         o.entries, o.width, o.padding_id, o.deviation);
  }
  EmbeddingImpl::reset();
}

void EmbeddingImpl::reset() {
  weight = register_parameter("weight", empty_parameter({options_.entries, options_.width}));
  if (Uninitialized::active()) return;
  const at::Tensor rows = weight.detach().zero_();
  if (options_.deviation > 0) rows.normal_(0, options_.deviation);
  if (options_.padding_id >= 0) rows[options_.padding_id].zero_();
}

at::Tensor EmbeddingImpl::forward(const at::Tensor& ids) const {
  return ops::embedding(options_.name, weight, ids, options_.padding_id);
}

}  // namespace mezzo

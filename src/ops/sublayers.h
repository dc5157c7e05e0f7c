#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>

#include "ops/attention.h"
#include "ops/feed_forward.h"
#include "ops/layer_norm.h"

// Half a transformer layer as one op, which keeps what lies between its steps in 16 bits. Only an
// accelerator has these, in bf16 and range-scaled fp16. Each returns an undefined tensor where it
// does not apply, and the caller then composes the same from the plain ops.
namespace mezzo::ops {

// Turns a sublayer's output y into Norm(dropout(y) + x).
struct NormAfter {
  NormWeights weights;
  double dropout;
};

struct SelfAttention {
  std::array<Affine, 3> projections;
  Affine mix;
  AttentionSettings settings;
};

// mix(attention(q(x), k(x), v(x))), where x is [tokens, width].
at::Tensor fused_attention(const at::Tensor& x, const Packing& packing, const SelfAttention& layers,
                           const std::optional<NormAfter>& norm);

at::Tensor fused_feed_forward(const at::Tensor& x, const FeedForward& layers,
                              const std::optional<NormAfter>& norm);

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/packing.h"
#include "mezzo/core/relative_terms.h"
#include "models/funnel/config.h"

// How Funnel shortens its sequences and lengthens them again. Each is treated by its own length, as
// Transformers treats it when it is alone in its batch.
namespace mezzo::funnel {

// A batch at one resolution.
struct FunnelLevel {
  at::Tensor x;      // [tokens, width]
  at::Tensor types;  // [tokens]; -1 for <cls>, whose type matches every other.
  Packing packing;
  int64_t spacing = 1;  // How many input tokens apart its tokens are.
};

// Merges neighbouring tokens in pairs. A sequence with nothing to merge stays as it is.
FunnelLevel pool_pairs(const FunnelLevel& level, const FunnelConfig& config);

// [input tokens, width]: for each token of `input`, the row of `level` that it went into, or zeros
// if truncation dropped it.
at::Tensor upsample(const FunnelLevel& level, const Packing& input, const FunnelConfig& config);

struct FunnelDistances {
  at::Tensor sinusoids;  // [distances, width]
  RelativeLayout layout;
};

// Encodes every distance from a token of `keys` to one of `queries`, which is that level or the
// next.
FunnelDistances distances_between(const FunnelLevel& queries, const FunnelLevel& keys,
                                  const FunnelConfig& config);

}  // namespace mezzo::funnel

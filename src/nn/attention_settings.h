#pragma once

#include <cmath>

#include "base/fail.h"
#include "mezzo/nn/attention.h"
#include "ops/attention.h"

namespace mezzo {

struct MaskParts {
  // What the op needs to attend with the queries q.
  static ops::AttentionSettings settings(const at::Tensor& q, const ScoreOptions& options,
                                         const AttentionMask& mask) {
    if (!q.defined() || q.dim() == 0) {
      fail("attention: the queries must be [tokens, heads * head_dim]");
    }
    const double head_dim = static_cast<double>(q.size(-1)) / static_cast<double>(options.heads);
    return {.heads = options.heads,
            .scale = options.scale.value_or(1 / std::sqrt(head_dim)),
            .dropout = options.dropout,
            .keep = mask.keep_,
            .bias = mask.bias_,
            .causal = options.causal,
            .window = options.window,
            .relative = mask.relative_};
  }
};

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include "core/scaled.h"

namespace mezzo::ops {

// In what is added to attention's scores, this and anything below it means "masked".
inline constexpr double kMaskedScore = -1e4;

struct MaskAndBias {
  at::Tensor keep;
  at::Tensor bias;  // fp32 or fp64, and 0 where it is masked.
};

// Parts them before anything is rounded, so that a mask sets no exponent and becomes no infinity.
inline MaskAndBias split_additive(const at::Tensor& term) {
  // bf16 has no -1e4: a mask that was filled with it holds -9984.
  const double limit = term.scalar_type() == at::kBFloat16
                           ? static_cast<float>(at::BFloat16(kMaskedScore))
                           : kMaskedScore;
  const at::Tensor scores = term.to(wide_type(term.scalar_type()));
  const at::Tensor masked = scores.le(limit);
  return {~masked, scores.masked_fill(masked, 0)};
}

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/norm_kind.h"

namespace mezzo::ops {

struct NormWeights {
  at::Tensor weight;  // [width]
  at::Tensor bias;    // [width], or undefined.
  double eps;
  kernels::NormKind kind = kernels::NormKind::layer;
};

// Norm(dropout(x) + residual) over the last axis, in one pass. `residual` may be undefined.
at::Tensor layer_norm(const at::Tensor& x, const NormWeights& norm, const at::Tensor& residual = {},
                      double dropout = 0);

// The same arguments, checked and converted, with a fresh dropout mask.
struct NormInputs;
NormInputs checked_norm_inputs(const at::Tensor& x, const NormWeights& norm,
                               const at::Tensor& residual, double dropout);

struct SumAndNorm {
  at::Tensor sum;
  at::Tensor normalized;
};

// The same, with dropout(x) + residual as well: the residual stream of a model that normalizes
// before each sublayer.
SumAndNorm sum_and_norm(const at::Tensor& x, const NormWeights& norm, const at::Tensor& residual,
                        double dropout);

}  // namespace mezzo::ops

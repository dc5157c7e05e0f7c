#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo::ops {

// LayerNorm(dropout(x) + residual) over the last axis, in one pass. `residual` may be undefined.
at::Tensor layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                      double eps, const at::Tensor& residual = {}, double dropout = 0);

}  // namespace mezzo::ops

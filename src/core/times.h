#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/mul.h>

namespace mezzo {

// x * factor, in x's type. On a GPU, `*` would first round a 0-dim factor to that, perhaps to 0.
inline at::Tensor times(const at::Tensor& x, const at::Tensor& factor) {
  if (x.is_cpu()) return x * factor;
  at::Tensor out = x.new_empty(x.sizes());
  return at::mul_out(out, x, factor.view({1}));
}

}  // namespace mezzo

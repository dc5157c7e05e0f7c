#pragma once

#include <ATen/ATen.h>

#include <tuple>

#include "core/scaled.h"
#include "kernels/operand.h"

namespace mezzo::ops::reference {

// kernels::range_scale of x's largest magnitude, without leaving the device.
inline at::Tensor range_scale(const at::Tensor& x) {
  const at::Tensor bound = x.abs().max();
  const at::Tensor exponent = std::get<1>(at::frexp(bound)) - kernels::kBoundExponent;
  const at::Tensor scale = at::exp2(exponent.clamp_min(kernels::kMinScaleExponent).to(at::kFloat));
  return at::where(bound.isfinite() & bound.gt(0), scale, 1.0);
}

inline Scaled round_to(Format format, const at::Tensor& x) {
  if (!format.range_scaled || x.numel() == 0) return {x.detach().to(format.dtype)};
  const at::Tensor scale = range_scale(x);
  return {(x / scale).to(format.dtype), scale};
}

}  // namespace mezzo::ops::reference

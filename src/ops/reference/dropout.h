#pragma once

#include <ATen/ATen.h>

#include <cstdint>

#include "kernels/dropout_mask.h"

namespace mezzo::ops::reference {

// DropoutMask::mix on int64 tensors. Signed multipliers keep the products within 63 bits.
inline at::Tensor mix(at::Tensor x) {
  const auto fold = [](const at::Tensor& bits, int shift) {
    return bits ^ at::bitwise_right_shift(bits, shift);
  };
  x = fold(x & 0xFFFFFFFFLL, 16) * static_cast<int32_t>(kernels::DropoutMask::kMultiplier1);
  x = fold(x & 0xFFFFFFFFLL, 13) * static_cast<int32_t>(kernels::DropoutMask::kMultiplier2);
  return fold(x & 0xFFFFFFFFLL, 16);
}

// x, [..., cols], after dropout; `rows`, [..., 1], numbers its rows.
inline at::Tensor drop(const at::Tensor& x, const kernels::DropoutMask& mask,
                       const at::Tensor& rows) {
  if (!mask.active()) return x;
  const auto high = static_cast<int64_t>(mask.seed >> 32U);
  const auto low = static_cast<int64_t>(mask.seed & 0xFFFFFFFFU);
  const at::Tensor columns = at::arange(x.size(-1), rows.options());
  const at::Tensor bits =
      mix(mix(mix(rows ^ high) + low) + columns * int64_t{kernels::DropoutMask::kColumnStep});
  return x * bits.ge(int64_t{mask.threshold()}) * mask.gain();
}

}  // namespace mezzo::ops::reference

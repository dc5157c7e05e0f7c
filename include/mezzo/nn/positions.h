#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/export.h"
#include "mezzo/core/packing.h"

namespace MEZZO_PUBLIC mezzo {

/// Each token's place in its sequence, from 0: `[tokens]`, int64, on the CPU.
at::Tensor positions_of(const Packing& packing);

/// Rotary positions, for queries and keys. Columns `j` and `j + head_dim / 2` of each head turn by
/// the angle `position * base^(-2 j / head_dim)`, as in ModernBERT and Llama.
class Rotary {
 public:
  /// For the tokens at `positions`, which is `[tokens]` and of any real type. The angles are found
  /// once, in fp64, on its device. Throws InputError for another shape, or unless `head_dim` is
  /// even and both it and `base` are positive.
  Rotary(const at::Tensor& positions, int64_t head_dim, double base = 10'000);

  /// `[tokens, heads * head_dim]` of any floating type to the same shape in fp32, or from fp64 to
  /// fp64. Throws InputError for another shape.
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  at::Tensor turns_;
};

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/operand.h"
#include "kernels/score_strides.h"

// Tensors as the kernels of any device take them. An undefined one becomes null.
namespace mezzo::ops {

inline kernels::Dtype kernel_dtype(at::ScalarType type) {
  if (type == at::kHalf) return kernels::Dtype::fp16;
  return type == at::kBFloat16 ? kernels::Dtype::bf16 : kernels::Dtype::fp32;
}

inline const float* read(const at::Tensor& x) {
  return x.defined() ? x.const_data_ptr<float>() : nullptr;
}

inline float* write(const at::Tensor& x) {
  return x.defined() ? x.mutable_data_ptr<float>() : nullptr;
}

// A bias, with an axis for the sequences.
inline at::Tensor batched(const at::Tensor& bias) {
  return bias.dim() == 2 ? bias.unsqueeze(0) : bias;
}

// Of [sequences, heads, queries, keys], or of [sequences, heads, distances].
inline kernels::ScoreStrides score_strides(const at::Tensor& term) {
  const auto stride = [&](int axis) { return term.size(axis) == 1 ? 0 : term.stride(axis); };
  if (term.dim() == 3) return {stride(0), stride(1), -1, term.size(2) / 2};
  return {stride(0), stride(1), stride(2)};
}

}  // namespace mezzo::ops

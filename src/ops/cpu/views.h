#pragma once

#include <ATen/core/Tensor.h>

#include "core/buffer_pool.h"
#include "core/scaled.h"
#include "kernels/operand.h"
#include "ops/pointers.h"

// Tensors as the kernels take them. An undefined one becomes null.
namespace mezzo::ops::cpu {

inline float scale_of(const Scaled& x) {
  return x.scale.defined() ? *x.scale.const_data_ptr<float>() : 1;
}

// Of a batch, the first matrix.
inline kernels::Operand operand(const Scaled& x) {
  const at::Tensor& data = x.data;
  if (!data.defined()) return {};
  kernels::Operand matrix{data.const_data_ptr(), kernel_dtype(data.scalar_type()), data.size(-2),
                          data.size(-1)};
  matrix.scale = scale_of(x);
  matrix.as_integers = x.as_integers;
  if (!data.is_contiguous()) {  // Then it is the transpose of a contiguous matrix.
    matrix.row_stride = 1;
    matrix.col_stride = matrix.rows;
  }
  return matrix;
}

inline kernels::Narrowed target(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.mutable_data_ptr(), kernel_dtype(x.data.scalar_type()), scale_of(x)};
}

inline at::Tensor floats(at::IntArrayRef sizes) {
  return pooled_empty(sizes, at::kFloat);
}

}  // namespace mezzo::ops::cpu

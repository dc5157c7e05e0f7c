#pragma once

#include <ATen/core/Tensor.h>

#include "core/buffer_pool.h"
#include "core/scaled.h"
#include "kernels/cpu/survey.h"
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
  // If it is not contiguous, it is the transpose of a matrix that is.
  const bool transposed = !data.is_contiguous();
  const int64_t rows = data.size(transposed ? -1 : -2);
  const int64_t cols = data.size(transposed ? -2 : -1);
  kernels::Operand stored{data.const_data_ptr(), kernel_dtype(data.scalar_type()), rows, cols};
  stored.scale = scale_of(x);
  stored.as_integers = x.as_integers;
  if (x.survey.defined()) {
    stored.survey =
        kernels::survey_at(static_cast<const uint16_t*>(x.survey.const_data_ptr()), rows, cols);
  }
  return transposed ? stored.transposed() : stored;
}

inline kernels::Narrowed target(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.mutable_data_ptr(), kernel_dtype(x.data.scalar_type()), scale_of(x),
          x.survey.defined() ? static_cast<uint16_t*>(x.survey.mutable_data_ptr()) : nullptr};
}

inline at::Tensor floats(at::IntArrayRef sizes) {
  return pooled_empty(sizes, at::kFloat);
}

}  // namespace mezzo::ops::cpu

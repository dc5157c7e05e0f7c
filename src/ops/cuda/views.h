#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>

#include "core/scaled.h"
#include "kernels/cuda/matmul.h"
#include "kernels/cuda/rounding.h"
#include "ops/cuda/torch_queue.h"
#include "ops/pointers.h"

// Tensors as the kernels take them. An undefined one becomes null.
namespace mezzo::ops::cuda {

namespace gpu = kernels::cuda;

// The last axis is the columns.
inline gpu::Shape shape_of(const at::Tensor& x) {
  const int64_t cols = x.size(-1);
  return {cols == 0 ? 0 : x.numel() / cols, cols};
}

// x is dense, or some columns of what is.
inline int64_t row_stride_of(const at::Tensor& x) {
  return x.is_contiguous() ? std::max<int64_t>(x.size(-1), 1) : x.stride(-2);
}

inline gpu::Source source(const Scaled& x, const at::Tensor& bias = {}) {
  if (!x.data.defined()) return {};
  return {x.data.const_data_ptr(), kernel_dtype(x.data.scalar_type()), row_stride_of(x.data),
          read(x.scale), read(bias)};
}

inline gpu::Target target(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.mutable_data_ptr(), kernel_dtype(x.data.scalar_type()), row_stride_of(x.data),
          write(x.scale)};
}

// The parts of its `bounds`.
inline gpu::Maxima maxima_of(const Scaled& x) {
  if (!x.bounds.defined()) return {};
  float* all = write(x.bounds);
  const int64_t cols = x.data.size(-1);
  return {all, x.bounds.numel() > 1 ? all + 1 : nullptr,
          x.bounds.numel() > 1 + cols ? all + 1 + cols : nullptr};
}

// Which maxima an operand gets. Each includes those before it.
enum class Measured : std::uint8_t { nothing, whole, columns, rows };

// Gives the data, which has not been written, a scale and zeroed maxima if the format has scales.
inline Scaled with_range(const TorchQueue& queue, at::Tensor data, Format format,
                         Measured measured) {
  Scaled x{std::move(data)};
  if (!format.range_scaled || x.data.numel() == 0) return x;
  const auto [rows, cols] = shape_of(x.data);
  x.scale = queue.empty({});
  if (measured == Measured::nothing) return x;
  x.bounds = queue.zeroed(1 + (measured >= Measured::columns ? cols : 0) +
                          (measured >= Measured::rows ? rows : 0));
  return x;
}

// Room for values like x in the format; nothing if x is undefined.
inline Scaled room_for(const TorchQueue& queue, const at::Tensor& x, Format format,
                       Measured measured = Measured::nothing) {
  if (!x.defined()) return {};
  return with_range(queue, queue.empty(x.sizes(), format.dtype), format, measured);
}

inline gpu::Conversion conversion(const gpu::Source& from, const Scaled& to) {
  return {shape_of(to.data), from, target(to), maxima_of(to)};
}

inline at::Tensor floats_like(const at::Tensor& x) {
  return x.new_empty(x.sizes(), at::kFloat);
}

// For a kernel to add its gradient to; nothing if it is undefined.
inline at::Tensor zeros_for(const TorchQueue& queue, const Scaled& operand) {
  if (!operand.data.defined()) return {};
  return queue.zeroed(operand.data.numel()).view(operand.data.sizes());
}

// out = a b. Either factor may be transposed.
inline gpu::Product product_of(const Scaled& a, const Scaled& b, const at::Tensor& out) {
  const auto factor = [](const Scaled& x) {
    const bool transposed = !x.data.is_contiguous() && x.data.stride(-1) != 1;
    return gpu::Factor{source(transposed ? x.t() : x), transposed};
  };
  return {.a = factor(a),
          .b = factor(b),
          .m = out.size(-2),
          .n = out.size(-1),
          .k = a.data.size(-1),
          .out = target({out}),
          .batch = out.dim() == 2 ? 1 : out.size(0)};
}

}  // namespace mezzo::ops::cuda

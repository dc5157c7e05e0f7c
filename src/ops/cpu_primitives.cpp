#include <ATen/ops/scalar_tensor.h>

#include <algorithm>
#include <cmath>

#include "core/buffer_pool.h"
#include "kernels/cpu/activation.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/convert.h"
#include "kernels/cpu/dropout.h"
#include "kernels/cpu/layer_norm.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/threads.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

kernels::Dtype kernel_dtype(at::ScalarType type) {
  if (type == at::kHalf) return kernels::Dtype::fp16;
  return type == at::kBFloat16 ? kernels::Dtype::bf16 : kernels::Dtype::fp32;
}

// Null for an undefined tensor.
const float* read(const at::Tensor& x) {
  return x.defined() ? x.const_data_ptr<float>() : nullptr;
}
float* write(const at::Tensor& x) {
  return x.defined() ? x.mutable_data_ptr<float>() : nullptr;
}

float scale_of(const Scaled& x) {
  return x.scale.defined() ? *read(x.scale) : 1;
}

kernels::Operand operand(const Scaled& x) {
  const at::Tensor& data = x.data;
  kernels::Operand matrix{data.const_data_ptr(), kernel_dtype(data.scalar_type()), data.size(0),
                          data.size(1)};
  matrix.scale = scale_of(x);
  if (!data.is_contiguous()) {  // Then it is the transpose of a contiguous matrix.
    matrix.row_stride = 1;
    matrix.col_stride = matrix.rows;
  }
  return matrix;
}

kernels::Narrowed target(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.mutable_data_ptr(), kernel_dtype(x.data.scalar_type()), scale_of(x)};
}

at::Tensor floats(at::IntArrayRef sizes) {
  return pooled_empty(sizes, at::kFloat);
}

// Room for values of up to `bound`.
Scaled allocate(at::IntArrayRef sizes, Format format, float bound) {
  return {pooled_empty(sizes, format.dtype),
          format.range_scaled ? at::scalar_tensor(kernels::range_scale(bound), at::kFloat)
                              : at::Tensor()};
}

// Room for values of up to x's largest, which is only looked for if the format has a use for it.
Scaled allocate_like(const at::Tensor& x, Format format) {
  return allocate(x.sizes(), format,
                  format.range_scaled ? kernels::abs_max(read(x), x.numel()) : 0);
}

kernels::ScoreStrides score_strides(const at::Tensor& term) {
  const auto stride = [&](int axis) { return term.size(axis) == 1 ? 0 : term.stride(axis); };
  return {stride(0), stride(1), stride(2)};
}

kernels::Attention attention_arguments(const AttentionOperands& operands,
                                       const AttentionLayout& layout, Format format) {
  kernels::Attention args{.q = operand(operands.q),
                          .k = operand(operands.k),
                          .v = operand(operands.v),
                          .query_offsets = layout.queries.offsets(),
                          .key_offsets = layout.keys.offsets(),
                          .heads = layout.heads,
                          .scale = static_cast<float>(layout.scale),
                          .range_scaled = format.range_scaled,
                          .dropout = layout.dropout};
  if (operands.keep.defined()) {
    args.keep = operands.keep.const_data_ptr<bool>();
    args.keep_strides = score_strides(operands.keep);
  }
  if (operands.bias.data.defined()) {
    args.bias = operands.bias.data.const_data_ptr();
    args.bias_scale = scale_of(operands.bias);
    args.bias_strides = score_strides(operands.bias.data);
  }
  return args;
}

class Cpu final : public Primitives {
 public:
  Scaled quantize(const at::Tensor& x, Format format,
                  const at::Tensor& column_sums) const override {
    const Scaled rounded = format.is_narrow() ? allocate_like(x, format) : Scaled{};
    if (x.numel() > 0 || column_sums.defined()) {
      const int64_t cols = x.size(-1);
      kernels::narrow(read(x), x.numel() / std::max<int64_t>(cols, 1), cols, target(rounded),
                      write(column_sums));
    }
    return format.is_narrow() ? rounded : Scaled{x.detach()};
  }

  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override {
    kernels::matmul({operand(a), operand(b), write(out), out.size(1), accumulate, read(bias)});
  }

  Activated activate(Activation f, const at::Tensor& z, Format format, bool save) const override {
    // |f(z)| <= |z|, so one scale serves both.
    Activated result{allocate_like(z, format)};
    if (save && format.is_narrow())
      result.input = {pooled_empty(z.sizes(), format.dtype), result.output.scale};
    kernels::activate(f, read(z), z.numel(), target(result.output), target(result.input));
    if (save && !format.is_narrow()) result.input = {z};
    return result;
  }

  Scaled activate_backward(Activation f, const at::Tensor& grad, const Scaled& z, Format format,
                           const at::Tensor& column_sums) const override {
    // |f'| < 1.13, which is within the headroom that a scale leaves.
    Scaled grad_z = allocate_like(grad, format);
    kernels::activate_backward(f, read(grad), operand(z), target(grad_z), write(column_sums));
    return grad_z;
  }

  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override {
    at::Tensor out = floats(x.sizes());
    kernels::dropout(read(x), x.size(0), x.size(1), mask, write(out));
    return out;
  }

  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override {
    const int64_t rows = inputs.x.size(0);
    const int64_t cols = inputs.x.size(1);
    const float bound = std::sqrt(static_cast<float>(cols));  // A row's squares sum to `cols`.
    Normalized result{floats({rows, cols}), save ? allocate({rows, cols}, format, bound) : Scaled{},
                      floats({rows})};
    kernels::layer_norm({.rows = rows,
                         .cols = cols,
                         .x = read(inputs.x),
                         .dropout = inputs.dropout,
                         .residual = read(inputs.residual),
                         .weight = read(inputs.weight),
                         .bias = read(inputs.bias),
                         .eps = static_cast<float>(inputs.eps),
                         .y = write(result.output),
                         .normalized = target(result.normalized),
                         .inverse_std = write(result.inverse_std)});
    return result;
  }

  NormGradients layer_norm_backward(const at::Tensor& grad, const Scaled& normalized,
                                    const at::Tensor& inverse_std, const at::Tensor& weight,
                                    const DropoutMask& mask) const override {
    const at::Tensor grad_sum = floats(grad.sizes());
    NormGradients grads{mask.active() ? floats(grad.sizes()) : grad_sum, grad_sum,
                        floats(weight.sizes()), floats(weight.sizes())};
    kernels::layer_norm_backward({.grad = read(grad),
                                  .normalized = operand(normalized),
                                  .inverse_std = read(inverse_std),
                                  .weight = read(weight),
                                  .dropout = mask,
                                  .grad_sum = write(grad_sum),
                                  .grad_x = write(grads.x),
                                  .grad_weight = write(grads.weight),
                                  .grad_bias = write(grads.bias)});
    return grads;
  }

  at::Tensor attention(const AttentionOperands& operands, const AttentionLayout& layout,
                       Format format) const override {
    at::Tensor out = floats(operands.q.data.sizes());
    kernels::attention(attention_arguments(operands, layout, format), write(out));
    return out;
  }

  AttentionGradients attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override {
    AttentionGradients grads{floats(operands.q.data.sizes()), floats(operands.k.data.sizes()),
                             floats(operands.v.data.sizes())};
    kernels::AttentionGradients to{write(grads.q), write(grads.k), write(grads.v)};
    const at::Tensor& bias = operands.bias.data;
    if (bias_gradient) {
      // A bias that sequences share gets only as many partial sums as keep the threads busy.
      const int64_t busy = kernels::ceil_div(kernels::thread_count(), layout.heads);
      to.bias_groups = std::max(bias.size(0), std::min(busy, layout.queries.sequences()));
      grads.bias = floats({to.bias_groups, layout.heads, bias.size(2), bias.size(3)}).zero_();
      to.bias = write(grads.bias);
      to.bias_strides = score_strides(grads.bias);
    }
    kernels::attention_backward(attention_arguments(operands, layout, format), operand(grad), to);
    if (bias_gradient) grads.bias = grads.bias.sum_to_size(bias.sizes());
    return grads;
  }
};

}  // namespace

const Primitives& cpu_primitives() {
  static const Cpu instance;
  return instance;
}

}  // namespace mezzo::ops

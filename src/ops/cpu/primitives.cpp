#include "ops/primitives.h"

#include <array>
#include <cmath>

#include "kernels/cpu/activation.h"
#include "kernels/cpu/dropout.h"
#include "kernels/cpu/layer_norm.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/rotate.h"
#include "kernels/cpu/softmax.h"
#include "ops/cpu/attention.h"
#include "ops/cpu/rounding.h"
#include "ops/cpu/views.h"

namespace mezzo::ops {
namespace cpu {
namespace {

kernels::Product product_of(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                            const at::Tensor& out, bool accumulate) {
  return {operand(a), operand(b), write(out), out.size(-1), accumulate, read(bias)};
}

class Backend final : public Primitives {
 public:
  Scaled quantize(const at::Tensor& x, Format format,
                  const at::Tensor& column_sums) const override {
    return round_to_format(x, format, column_sums);
  }

  Scaled quantize_rows(const at::Tensor& x, Format format) const override {
    return round_rows_to_format(x, format);
  }

  void matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias, const at::Tensor& out,
              bool accumulate) const override {
    const kernels::Product first = product_of(a, b, bias, out, accumulate);
    out.dim() == 2 ? kernels::matmul(first) : kernels::batched_matmul(first, out.size(0));
  }

  Sums measured_matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                       const at::Tensor& out, Format format) const override {
    if (!format.range_scaled) return Primitives::measured_matmul(a, b, bias, out, format);
    kernels::Maximum largest;
    kernels::Product product = product_of(a, b, bias, out, /*accumulate=*/false);
    product.largest = &largest;
    kernels::matmul(product);
    return {out, largest.value()};
  }

  Activated activate(const Nonlinearity& function, const Sums& z, const Sums& linear, Format format,
                     bool save) const override {
    const at::IntArrayRef sizes = z.values.sizes();
    const bool gated = linear.values.defined();
    kernels::ActivationForward args{.f = function.f,
                                    .rows = sizes[0],
                                    .cols = sizes[1],
                                    .z = read(z.values),
                                    .linear = read(linear.values),
                                    .dropout = function.dropout};
    // |f(z)| <= |z|. A gate's factors may peak in different places, so its product is measured.
    const float z_bound = bound_of(z, format);
    const bool measure = gated && format.range_scaled;
    const auto gain = static_cast<float>(function.dropout.gain());
    Activated result{
        allocate_operand(sizes, format, (measure ? kernels::gated_bound(args) : z_bound) * gain)};
    if (save && format.is_narrow()) {
      result.inputs.z = allocate(sizes, format, z_bound);
      if (gated) result.inputs.linear = allocate(sizes, format, bound_of(linear, format));
    }
    args.out = target(result.output);
    args.saved_z = target(result.inputs.z);
    args.saved_linear = target(result.inputs.linear);
    kernels::activate(args);
    if (save && !format.is_narrow()) result.inputs = {{z.values}, {linear.values}};
    return result;
  }

  Preactivations activate_backward(const Nonlinearity& function, const Sums& grad,
                                   const Preactivations& inputs, Format format,
                                   const at::Tensor& column_sums) const override {
    kernels::ActivationBackward args{.f = function.f,
                                     .grad = read(grad.values),
                                     .z = operand(inputs.z),
                                     .linear = operand(inputs.linear),
                                     .dropout = function.dropout,
                                     .column_sums = write(column_sums)};
    const bool gated = inputs.linear.data.defined();
    // |f'| < 1.13, which is within the headroom that a scale leaves.
    const auto [z_bound, linear_bound] = gated && format.range_scaled
                                             ? kernels::gated_gradient_bounds(args)
                                             : std::array{bound_of(grad, format), 0.0F};
    const auto gain = static_cast<float>(function.dropout.gain());
    const at::IntArrayRef sizes = grad.values.sizes();
    Preactivations grads{allocate_operand(sizes, format, z_bound * gain),
                         gated ? allocate_operand(sizes, format, linear_bound * gain) : Scaled{}};
    args.grad_z = target(grads.z);
    args.grad_linear = target(grads.linear);
    kernels::activate_backward(args);
    return grads;
  }

  at::Tensor dropout(const at::Tensor& x, const DropoutMask& mask) const override {
    at::Tensor out = floats(x.sizes());
    kernels::dropout(read(x), x.size(0), x.size(1), mask, write(out));
    return out;
  }

  at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns, float direction) const override {
    at::Tensor out = floats(x.sizes());
    kernels::rotate({read(x), read(turns), x.size(0), x.size(1), turns.size(1), direction},
                    write(out));
    return out;
  }

  Normalized layer_norm(const NormInputs& inputs, Format format, bool save) const override {
    const int64_t rows = inputs.x.size(0);
    const int64_t cols = inputs.x.size(1);
    const float bound = std::sqrt(static_cast<float>(cols));  // A row's squares sum to `cols`.
    Normalized result{floats({rows, cols}),
                      inputs.keep_sum ? floats({rows, cols}) : at::Tensor(),
                      {save ? allocate({rows, cols}, format, bound) : Scaled{}, floats({rows})}};
    kernels::layer_norm({.kind = inputs.kind,
                         .rows = rows,
                         .cols = cols,
                         .x = read(inputs.x),
                         .dropout = inputs.dropout,
                         .residual = read(inputs.residual),
                         .weight = read(inputs.weight),
                         .bias = read(inputs.bias),
                         .eps = static_cast<float>(inputs.eps),
                         .range_scaled = format.range_scaled,
                         .y = write(result.output),
                         .sum = write(result.sum),
                         .normalized = target(result.saved.rows),
                         .row_factors = write(result.saved.factors)});
    return result;
  }

  NormGradients layer_norm_backward(const NormBackwardInputs& inputs) const override {
    const at::Tensor grad_sum = floats(inputs.grad.sizes());
    NormGradients grads{inputs.dropout.active() ? floats(grad_sum.sizes()) : grad_sum, grad_sum,
                        floats(inputs.weight.sizes()),
                        inputs.bias_gradient ? floats(inputs.weight.sizes()) : at::Tensor()};
    kernels::layer_norm_backward({.kind = inputs.kind,
                                  .grad = read(inputs.grad),
                                  .skip_grad = read(inputs.skip_grad),
                                  .normalized = operand(inputs.saved.rows),
                                  .row_factors = read(inputs.saved.factors),
                                  .weight = read(inputs.weight),
                                  .dropout = inputs.dropout,
                                  .grad_sum = write(grad_sum),
                                  .grad_x = write(grads.x),
                                  .grad_weight = write(grads.weight),
                                  .grad_bias = write(grads.bias)});
    return grads;
  }

  Attended attention(const AttentionOperands& operands, const AttentionLayout& layout,
                     Format format, bool /*save*/) const override {
    const AttentionOperands rounded = with_rounded_qkv(operands, format);
    return {attend(rounded, layout, format), {rounded}};
  }

  AttentionGradients attention_backward(const at::Tensor& grad, const AttentionSaved& saved,
                                        const AttentionLayout& layout, Format format,
                                        bool bias_gradient) const override {
    return attend_backward(quantize_for_attention(grad, format), saved.operands, layout, format,
                           bias_gradient);
  }

  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                           const Scaled& grad) const override {
    at::Tensor losses = floats({logits.size(0)});
    kernels::cross_entropy(write(logits), labels.const_data_ptr<int64_t>(), logits.size(0),
                           logits.size(1), write(losses), target(grad));
    return losses;
  }
};

}  // namespace
}  // namespace cpu

const Primitives& cpu_primitives() {
  static const cpu::Backend instance;
  return instance;
}

}  // namespace mezzo::ops

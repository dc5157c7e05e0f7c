#include "ops/cuda/kernel_backend.h"

#include "base/fail.h"
#include "kernels/cuda/cross_entropy.h"
#include "kernels/cuda/elementwise.h"
#include "kernels/cuda/layer_norm.h"
#include "kernels/cuda/matmul.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {
namespace {

// Room for x in the format; nothing if x is undefined.
Scaled room_for(const at::Tensor& x, Format format) {
  if (!x.defined()) return {};
  return {x.new_empty(x.sizes(), format.dtype),
          format.range_scaled && x.numel() > 0 ? x.new_empty({}, at::kFloat) : at::Tensor()};
}

// The last axis is the columns.
gpu::Shape shape_of(const at::Tensor& x) {
  const int64_t cols = x.size(-1);
  return {cols == 0 ? 0 : x.numel() / cols, cols};
}

gpu::Factor factor_of(const Scaled& x) {
  return {source(x), !x.data.is_contiguous()};
}

}  // namespace

Scaled KernelBackend::quantize(const at::Tensor& x, Format format,
                               const at::Tensor& column_sums) const {
  const Scaled rounded = format.is_narrow() ? room_for(x, format) : Scaled{};
  if (format.is_narrow() || column_sums.defined()) {
    TorchQueue queue(platform_, x.device());
    gpu::narrow(queue, shape_of(x), read(x), {}, target(rounded), write(column_sums));
  }
  return format.is_narrow() ? rounded : Scaled{x.detach()};
}

void KernelBackend::mark_lost_rows(const at::Tensor& x, const Scaled& rounded) const {
  TorchQueue queue(platform_, x.device());
  gpu::mark_lost_rows(queue, shape_of(x), read(x), target(rounded));
}

void KernelBackend::matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                           const at::Tensor& out, bool accumulate) const {
  const Gpu& card = gpus().at(out.device().index());
  if (a.data.scalar_type() == at::kBFloat16 && !card.has_bf16()) {
    fail("{} ({}, sm_{}) has no bf16. Use fp16, which range scaling makes as safe",
         card.device.str(), card.name, card.architecture);
  }
  TorchQueue queue(platform_, out.device());
  gpu::matmul(queue, {.a = factor_of(a),
                      .b = factor_of(b),
                      .m = out.size(-2),
                      .n = out.size(-1),
                      .k = a.data.size(-1),
                      .bias = read(bias),
                      .out = write(out),
                      .accumulate = accumulate,
                      .batch = out.dim() == 2 ? 1 : out.size(0)});
}

Activated KernelBackend::activate(const Nonlinearity& function, const at::Tensor& z,
                                  const at::Tensor& linear, Format format, bool save) const {
  Activated result{room_for(z, format)};
  if (save && format.is_narrow()) result.inputs = {room_for(z, format), room_for(linear, format)};
  TorchQueue queue(platform_, z.device());
  gpu::activate(queue, {shape_of(z), function.f, function.dropout, source({z}), source({linear})},
                target(result.output), target(result.inputs.z), target(result.inputs.linear));
  if (save && !format.is_narrow()) result.inputs = {{z}, {linear}};
  return result;
}

Preactivations KernelBackend::activate_backward(const Nonlinearity& function,
                                                const at::Tensor& grad,
                                                const Preactivations& inputs, Format format,
                                                const at::Tensor& column_sums) const {
  Preactivations grads{room_for(grad, format), room_for(inputs.linear.data, format)};
  TorchQueue queue(platform_, grad.device());
  gpu::activate_backward(
      queue,
      {shape_of(grad), function.f, function.dropout, source(inputs.z), source(inputs.linear)},
      read(grad), target(grads.z), target(grads.linear), write(column_sums));
  return grads;
}

at::Tensor KernelBackend::dropout(const at::Tensor& x, const DropoutMask& mask) const {
  at::Tensor out = floats_like(x);
  TorchQueue queue(platform_, x.device());
  gpu::narrow(queue, shape_of(x), read(x), mask, target({out}), nullptr);
  return out;
}

at::Tensor KernelBackend::rotate(const at::Tensor& x, const at::Tensor& turns,
                                 float direction) const {
  at::Tensor out = floats_like(x);
  TorchQueue queue(platform_, x.device());
  gpu::rotate(queue, {read(x), read(turns), x.size(0), x.size(1), turns.size(1), direction},
              target({out}));
  return out;
}

Normalized KernelBackend::layer_norm(const NormInputs& inputs, Format format, bool save) const {
  const at::Tensor& x = inputs.x;
  Normalized result{floats_like(x),
                    inputs.keep_sum ? floats_like(x) : at::Tensor(),
                    {save ? room_for(x, format) : Scaled{}, x.new_empty({x.size(0)})}};
  TorchQueue queue(platform_, x.device());
  gpu::layer_norm(queue, {.kind = inputs.kind,
                          .shape = shape_of(x),
                          .x = read(x),
                          .dropout = inputs.dropout,
                          .residual = read(inputs.residual),
                          .weight = read(inputs.weight),
                          .bias = read(inputs.bias),
                          .eps = static_cast<float>(inputs.eps),
                          .y = write(result.output),
                          .sum = write(result.sum),
                          .normalized = target(result.saved.rows),
                          .row_factors = write(result.saved.factors)});
  return result;
}

NormGradients KernelBackend::layer_norm_backward(const NormBackwardInputs& inputs) const {
  const at::Tensor grad_sum = floats_like(inputs.grad);
  NormGradients grads{inputs.dropout.active() ? floats_like(grad_sum) : grad_sum, grad_sum,
                      floats_like(inputs.weight),
                      inputs.bias_gradient ? floats_like(inputs.weight) : at::Tensor()};
  TorchQueue queue(platform_, grad_sum.device());
  gpu::layer_norm_backward(queue, {.kind = inputs.kind,
                                   .shape = shape_of(grad_sum),
                                   .grad = read(inputs.grad),
                                   .skip_grad = read(inputs.skip_grad),
                                   .normalized = source(inputs.saved.rows),
                                   .row_factors = read(inputs.saved.factors),
                                   .weight = read(inputs.weight),
                                   .dropout = inputs.dropout,
                                   .grad_sum = write(grad_sum),
                                   .grad_x = write(grads.x),
                                   .grad_weight = write(grads.weight),
                                   .grad_bias = write(grads.bias)});
  return grads;
}

at::Tensor KernelBackend::cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                        const Scaled& grad) const {
  at::Tensor losses = logits.new_empty({logits.size(0)});
  TorchQueue queue(platform_, logits.device());
  gpu::cross_entropy(queue, {shape_of(logits), read(logits), labels.const_data_ptr<int64_t>(),
                             write(losses), target(grad)});
  return losses;
}

}  // namespace mezzo::ops::cuda

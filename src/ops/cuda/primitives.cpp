#include "ops/cuda/kernel_backend.h"

#include <ATen/ceil_div.h>

#include "base/fail.h"
#include "core/compute_scope.h"
#include "kernels/cuda/cross_entropy.h"
#include "kernels/cuda/elementwise.h"
#include "kernels/cuda/layer_norm.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {

at::Tensor KernelBackend::room_for_sums(int64_t cols, const at::Tensor& like) const {
  return TorchQueue(context_, like.device()).zeroed(cols);
}

Scaled KernelBackend::quantize(const at::Tensor& x, Format format,
                               const at::Tensor& column_sums) const {
  if (!format.is_narrow() && !column_sums.defined()) return {x.detach()};
  TorchQueue queue(context_, x.device());
  const Scaled rounded =
      format.is_narrow() ? room_for(queue, x, format, Measured::whole) : Scaled{};
  gpu::narrow(queue, std::array{gpu::Conversion{shape_of(x), source({x}), target(rounded),
                                                maxima_of(rounded), write(column_sums)}});
  return format.is_narrow() ? rounded : Scaled{x.detach()};
}

Scaled KernelBackend::quantize_rows(const at::Tensor& x, Format format) const {
  if (!format.is_narrow()) return {x.detach()};
  TorchQueue queue(context_, x.device());
  Scaled rounded = room_for(queue, x, format, Measured::rows);
  gpu::Conversion rounding = conversion(source({x}), rounded);
  rounding.marks_lost_rows = true;
  gpu::narrow(queue, std::array{rounding});
  return rounded;
}

std::vector<Scaled> KernelBackend::round_weights(std::span<const at::Tensor> weights,
                                                 Format format) const {
  constexpr int64_t kAlignment = 8;  // 16 bytes, which tensor cores need.
  const auto room = [](const at::Tensor& weight) {
    return at::round_up(weight.numel(), kAlignment);
  };
  TorchQueue queue(context_, weights.front().device());
  int64_t total = 0;
  for (const at::Tensor& weight : weights) total += room(weight);
  const at::Tensor buffer = queue.empty({total}, format.dtype);

  std::vector<Scaled> rounded;
  std::vector<gpu::Conversion> roundings;
  int64_t first = 0;
  for (const at::Tensor& weight : weights) {
    rounded.push_back(
        with_range(queue, part_of(buffer, first, weight.sizes()), format, Measured::rows));
    roundings.push_back(conversion(source({weight}), rounded.back()));
    first += room(weight);
  }
  gpu::narrow(queue, roundings);
  return rounded;
}

void KernelBackend::matmul(const Scaled& a, const Scaled& b, const at::Tensor& bias,
                           const at::Tensor& out, bool accumulate) const {
  TorchQueue queue(context_, out.device());
  const Gpu& card = queue.card();
  if (a.data.scalar_type() == at::kBFloat16 && !card.has_bf16()) {
    fail("{} ({}, sm_{}) has no bf16. Use fp16, which range scaling makes as safe",
         card.device.str(), card.name, card.architecture);
  }
  gpu::Product product = product_of(a, b, out);
  product.bias = read(bias);
  product.accumulate = accumulate;
  gpu::matmul(queue, product);
}

Activated KernelBackend::activate(const Nonlinearity& function, const Sums& of_z,
                                  const Sums& of_linear, Format format, bool save) const {
  const at::Tensor& z = of_z.values;
  const at::Tensor& linear = of_linear.values;
  TorchQueue queue(context_, z.device());
  Activated result{room_for(queue, z, format)};
  if (save && format.is_narrow()) {
    result.inputs = {room_for(queue, z, format), room_for(queue, linear, format)};
  }
  gpu::activate(queue, {shape_of(z), function.f, function.dropout, source({z}), source({linear})},
                nullptr, target(result.output), target(result.inputs.z),
                target(result.inputs.linear));
  if (save && !format.is_narrow()) result.inputs = {{z}, {linear}};
  return result;
}

Preactivations KernelBackend::activate_backward(const Nonlinearity& function, const Sums& of_grad,
                                                const Preactivations& inputs, Format format,
                                                const at::Tensor& column_sums) const {
  const at::Tensor& grad = of_grad.values;
  TorchQueue queue(context_, grad.device());
  Preactivations grads{room_for(queue, grad, format), room_for(queue, inputs.linear.data, format)};
  gpu::activate_backward(
      queue,
      {shape_of(grad), function.f, function.dropout, source(inputs.z), source(inputs.linear)},
      source({grad}), nullptr, target(grads.z), target(grads.linear), write(column_sums));
  return grads;
}

at::Tensor KernelBackend::dropout(const at::Tensor& x, const DropoutMask& mask) const {
  at::Tensor out = floats_like(x);
  TorchQueue queue(context_, x.device());
  gpu::convert(queue, std::array{conversion(source({x}), {out})}, mask);
  return out;
}

at::Tensor KernelBackend::rotate(const at::Tensor& x, const at::Tensor& turns,
                                 float direction) const {
  at::Tensor out = floats_like(x);
  TorchQueue queue(context_, x.device());
  gpu::rotate(queue, {read(x), read(turns), x.size(0), x.size(1), turns.size(1), direction},
              target({out}));
  return out;
}

Normalized KernelBackend::layer_norm(const NormInputs& inputs, Format format, bool save) const {
  return layer_norm({inputs.x}, {}, inputs, format, save);
}

Normalized KernelBackend::layer_norm(const Scaled& x, const at::Tensor& x_bias,
                                     const NormInputs& inputs, Format format, bool save) const {
  TorchQueue queue(context_, x.data.device());
  Normalized result{
      floats_like(x.data),
      inputs.keep_sum ? floats_like(x.data) : at::Tensor(),
      {save ? room_for(queue, x.data, format) : Scaled{}, queue.empty({x.data.size(0)})}};
  if (format.is_narrow() && inputs.kind != NormKind::none && keeps_operands()) {
    result.operand = room_for(queue, x.data, format, Measured::columns);
  }
  gpu::layer_norm(queue, {.kind = inputs.kind,
                          .shape = shape_of(x.data),
                          .x = source(x, x_bias),
                          .dropout = inputs.dropout,
                          .residual = read(inputs.residual),
                          .weight = read(inputs.weight),
                          .bias = read(inputs.bias),
                          .eps = static_cast<float>(inputs.eps),
                          .y = write(result.output),
                          .sum = write(result.sum),
                          .normalized = target(result.saved.rows),
                          .row_factors = write(result.saved.factors),
                          .operand = target(result.operand),
                          .operand_bounds = maxima_of(result.operand)});
  return result;
}

NormGradients KernelBackend::layer_norm_backward(const NormBackwardInputs& inputs) const {
  TorchQueue queue(context_, inputs.grad.device());
  const at::Tensor grad_sum = floats_like(inputs.grad);
  const bool drops = inputs.dropout.active();
  const int64_t cols = inputs.weight.numel();
  NormGradients grads{drops ? floats_like(grad_sum) : grad_sum, grad_sum, queue.zeroed(cols),
                      inputs.bias_gradient ? queue.zeroed(cols) : at::Tensor()};
  gpu::layer_norm_backward(queue, {.kind = inputs.kind,
                                   .shape = shape_of(grad_sum),
                                   .grad = read(inputs.grad),
                                   .skip_grad = read(inputs.skip_grad),
                                   .normalized = source(inputs.saved.rows),
                                   .row_factors = read(inputs.saved.factors),
                                   .weight = read(inputs.weight),
                                   .dropout = inputs.dropout,
                                   .grad_sum = write(grad_sum),
                                   .grad_x = drops ? write(grads.x) : nullptr,
                                   .grad_weight = write(grads.weight),
                                   .grad_bias = write(grads.bias)});
  return grads;
}

at::Tensor KernelBackend::cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                                        const Scaled& grad) const {
  at::Tensor losses = logits.new_empty({logits.size(0)});
  TorchQueue queue(context_, logits.device());
  gpu::cross_entropy(queue, {shape_of(logits), read(logits), labels.const_data_ptr<int64_t>(),
                             write(losses), target(grad)});
  return losses;
}

}  // namespace mezzo::ops::cuda

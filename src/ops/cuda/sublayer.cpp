#include "ops/cuda/sublayer.h"

#include <algorithm>
#include <utility>

#include "core/compute_scope.h"
#include "kernels/cuda/layer_norm.h"

namespace mezzo::ops::cuda {
namespace {

bool has_term_bounds(const Scaled& x) {
  return !x.scale.defined() || maxima_of(x).columns != nullptr;
}

// The scope's copies, if they lie end to end with all their maxima, and otherwise fresh ones.
std::vector<Scaled> stacked_weights(const KernelBackend& backend,
                                    const std::vector<at::Tensor>& masters, Format format) {
  std::vector<Scaled> fresh;
  const auto round_all = [&]() -> const std::vector<Scaled>& {
    if (fresh.empty()) fresh = backend.round_weights(masters, format);
    return fresh;
  };
  std::vector<Scaled> copies;
  bool fit = true;
  for (size_t i = 0; i < masters.size(); ++i) {
    const Scaled& copy =
        copies.emplace_back(compute_copy(masters[i], [&] { return round_all()[i]; }));
    const at::Tensor& first = copies.front().data;
    fit = fit && has_term_bounds(copy) && copy.data.is_alias_of(first) &&
          copy.data.storage_offset() - first.storage_offset() ==
              static_cast<int64_t>(i) * first.numel();
  }
  return fit ? copies : round_all();
}

// a b in the format, where b is `parts` side by side. `terms` names a part's bounds on the terms.
std::vector<Scaled> narrow_product(TorchQueue& queue, const Scaled& a, const at::Tensor& b,
                                   std::span<const Scaled> parts, float* gpu::Maxima::* terms,
                                   const at::Tensor& bias, Format format) {
  const at::Tensor out = queue.empty({a.data.size(0), b.size(1)}, format.dtype);
  std::vector<Scaled> results;
  for (const at::Tensor& part : out.chunk(std::ssize(parts), 1)) results.push_back({part});
  gpu::Product product = product_of({a.data}, {b}, out);
  if (format.range_scaled) {
    const at::Tensor found = queue.empty({2 + std::ssize(parts)});
    gpu::ResultScaling scaling{
        .a = {read(a.scale), maxima_of(a).columns},
        .k = b.size(0),
        .bias = {read(bias), bias.defined() ? static_cast<size_t>(bias.numel()) : 0},
        .alpha = write(found),
        .scales = write(found) + 2,
        .bound = write(found) + 1};
    for (size_t i = 0; i < parts.size(); ++i) {
      scaling.b.at(i) = {read(parts[i].scale), maxima_of(parts[i]).*terms};
      results[i].scale = part_of(found, 2 + static_cast<int64_t>(i), {});
    }
    results.front().bounds = part_of(found, 1, {1});
    gpu::choose_result_scales(queue, scaling);
    product.alpha = scaling.alpha;
  }
  gpu::matmul(queue, product);
  return results;
}

}  // namespace

PairedGradient::PairedGradient(const TorchQueue& queue, Scaled room, const Scaled& input,
                               const Scaled& weight)
    : values(std::move(room)), to(target(values)) {
  if (!values.scale.defined()) return;
  alphas = queue.empty({2});
  to.partners = {read(input.scale), read(weight.scale)};
  to.alphas = write(alphas);
}

LayerBackward::LayerBackward(const TorchQueue& queue, BackwardPass& pass, size_t layer,
                             const at::Tensor& wide, const Scaled& input, const Scaled& weight,
                             Format format)
    : weight_index(AffineInputs::weight_index(layer)),
      layer_input(input),
      grad(queue, room_for(queue, wide, format, Measured::columns), input, weight),
      rounding{shape_of(wide), source({wide}), grad.to, maxima_of(grad.values),
               vector_gradient(queue, pass, AffineInputs::bias_index(layer), wide.size(1))} {}

void LayerBackward::add_to_weight_gradient(TorchQueue& queue, BackwardPass& pass) const {
  if (!pass.wants(weight_index)) return;
  add_product(queue, grad.values.t(), layer_input, grad.for_weight(),
              pass.buffer(weight_index, {rounding.shape.cols, layer_input.data.size(1)}));
}

void KernelBackend::linear_backward(BackwardPass& pass, Format format) const {
  TorchQueue queue(context_, pass.output_grads[0].device());
  for (size_t i = 0; i < pass.output_grads.size(); ++i) {
    const Scaled& weight = pass.saved[1 + i];
    const LayerBackward layer(queue, pass, i, pass.output_grads[i], pass.saved[0], weight, format);
    gpu::narrow(queue, std::array{layer.rounding});
    layer.add_to_weight_gradient(queue, pass);
    add_to_input_gradient(queue, pass, layer.grad.values, weight, layer.grad.for_input());
  }
}

Projected project_together(const KernelBackend& backend, const AffineInputs& inputs,
                           std::span<const size_t> layers, const at::Tensor& bias, Format format) {
  std::vector<at::Tensor> masters;
  for (const size_t layer : layers) masters.push_back(inputs.weight(layer));
  Projected projected{round_input(backend, inputs.x(), format),
                      stacked_weights(backend, masters, format)};
  if (!has_term_bounds(projected.x)) projected.x = backend.quantize_rows(inputs.x(), format);
  const at::Tensor& first = projected.weights.front().data;
  const at::Tensor all = part_of(first, 0, {std::ssize(layers) * first.size(0), first.size(1)});
  TorchQueue queue(backend.context(), all.device());
  projected.results = narrow_product(queue, projected.x, all.t(), projected.weights,
                                     &gpu::Maxima::columns, bias, format);
  return projected;
}

Scaled narrow_input_gradient(TorchQueue& queue, const Scaled& grad, const Scaled& weight,
                             Format format) {
  return narrow_product(queue, grad, weight.data, {&weight, 1}, &gpu::Maxima::rows, {}, format)[0];
}

float* vector_gradient(const TorchQueue& queue, BackwardPass& pass, size_t input, int64_t size) {
  if (!pass.wants(input)) return nullptr;
  if (const at::Tensor existing = pass.gradient_so_far(input); existing.defined()) {
    return write(existing);
  }
  pass.set(input, queue.zeroed(size));
  return write(pass.input_grads()[input]);
}

void add_product(TorchQueue& queue, const Scaled& a, const Scaled& b, const float* alpha,
                 const BackwardPass::Buffer& out) {
  gpu::Product product = product_of(a, b, out.tensor);
  product.accumulate = out.accumulate;
  product.alpha = alpha;
  gpu::matmul(queue, product);
}

void add_to_input_gradient(TorchQueue& queue, BackwardPass& pass, const Scaled& grad,
                           const Scaled& weight, const float* alpha) {
  if (!pass.wants(AffineInputs::kInput)) return;
  add_product(queue, grad, weight, alpha,
              pass.buffer(AffineInputs::kInput, {grad.data.size(0), weight.data.size(1)}));
}

SublayerEnd::SublayerEnd(const AffineInputs& inputs, size_t layer,
                         const std::optional<NormInputs>& norm)
    : layer_(layer), norm_weight_(inputs.tensors().size()) {
  if (!norm) return;
  norm_kind_ = norm->kind;
  dropout_ = norm->dropout;
}

std::vector<at::Tensor> SublayerEnd::recorded(const AffineInputs& inputs,
                                              const std::optional<NormInputs>& norm) {
  std::vector<at::Tensor> tensors = inputs.tensors();
  tensors.push_back(norm ? norm->weight : at::Tensor());
  tensors.push_back(norm ? norm->bias : at::Tensor());
  return tensors;
}

Normalized SublayerEnd::forward(const KernelBackend& backend, const AffineInputs& inputs,
                                const std::optional<NormInputs>& norm, const Scaled& hidden,
                                Format format, bool save, std::vector<Scaled>& saved) const {
  const Scaled weight = stacked_weights(backend, {inputs.weight(layer_)}, format).front();
  Normalized result;
  if (norm) {
    // The norm applies the weight's scale.
    const Scaled sums{product(backend, hidden, {weight.data.t()}), weight.scale};
    result = backend.layer_norm(sums, inputs.bias(layer_), *norm, format, save);
  } else {
    result.output = product(backend, hidden, weight.t(), inputs.bias(layer_));
  }
  saved.insert(saved.end(), {inputs.weight(layer_).requires_grad() ? hidden : Scaled{},
                             weight,
                             result.saved.rows,
                             {result.saved.factors},
                             {norm ? norm->weight : at::Tensor()}});
  return result;
}

Scaled SublayerEnd::backward(TorchQueue& queue, BackwardPass& pass, std::span<const Scaled> saved,
                             Format format) const {
  const at::Tensor& wide = pass.output_grads[0];
  const int64_t width = wide.size(1);
  LayerBackward layer(queue, pass, layer_, wide, saved[0], saved[1], format);
  gpu::Conversion& rounding = layer.rounding;
  if (norm_kind_) {
    const at::Tensor grad_sum = floats_like(wide);
    gpu::layer_norm_backward(queue,
                             {.kind = *norm_kind_,
                              .shape = rounding.shape,
                              .grad = read(wide),
                              .normalized = source(saved[2]),
                              .row_factors = read(saved[3].data),
                              .weight = read(saved[4].data),
                              .dropout = dropout_,
                              .grad_sum = write(grad_sum),
                              .grad_x_maxima = rounding.maxima,
                              .grad_weight = vector_gradient(queue, pass, norm_weight_, width),
                              .grad_bias = vector_gradient(queue, pass, norm_weight_ + 1, width)});
    rounding.from = source({grad_sum});
    gpu::convert(queue, std::array{rounding}, dropout_);
    pass.set(AffineInputs::kInput, grad_sum);
  } else {
    gpu::narrow(queue, std::array{rounding});
  }
  layer.add_to_weight_gradient(queue, pass);
  return layer.grad.values;
}

}  // namespace mezzo::ops::cuda

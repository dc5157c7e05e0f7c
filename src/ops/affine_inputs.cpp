#include "ops/affine_inputs.h"

#include <algorithm>

#include "base/describe.h"
#include "base/fail.h"
#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "ops/arguments.h"

namespace mezzo::ops {
namespace {

const at::Tensor& checked_weight(const Affine& layer) {
  if (!layer.weight.defined() || layer.weight.dim() != 2) {
    fail("linear: weight must be [out, in]; got {}", describe(layer.weight));
  }
  return layer.weight;
}

at::Tensor room_for_product(const Scaled& a, const Scaled& b) {
  return pooled_empty({a.data.size(0), b.data.size(1)},
                      a.data.options().dtype(wide_type(a.data.scalar_type())));
}

}  // namespace

AffineInputs::AffineInputs(std::string_view what, const at::Tensor& x, const Affine& first)
    : tensors_{as_rows(what, x, checked_weight(first).size(1))} {}

int64_t AffineInputs::add(const Affine& layer, int64_t in) {
  const int64_t out = checked_weight(layer).size(0);
  tensors_.push_back(conform("linear: weight", layer.weight, {out, in}, x()));
  tensors_.push_back(conform("linear: bias", layer.bias, {out}, x()));
  return out;
}

Scaled AffineInputs::rounded_weight(size_t layer, Format format) const {
  return shared_operand(tensors_[weight_index(layer)], format);
}

bool AffineInputs::trains_any(std::span<const size_t> layers) const {
  return std::ranges::any_of(layers, [&](size_t layer) { return weight(layer).requires_grad(); });
}

Scaled round_input(const Primitives& backend, const at::Tensor& x, Format format) {
  if (const std::optional<Scaled> kept = kept_operand(x)) return *kept;
  return backend.quantize_rows(x, format);
}

at::Tensor product(const Primitives& backend, const Scaled& a, const Scaled& b,
                   const at::Tensor& bias) {
  at::Tensor out = room_for_product(a, b);
  backend.matmul(a, b, bias, out, /*accumulate=*/false);
  return out;
}

Sums measured_product(const Primitives& backend, Format format, const Scaled& a, const Scaled& b,
                      const at::Tensor& bias) {
  return backend.measured_matmul(a, b, bias, room_for_product(a, b), format);
}

at::Tensor room_for_bias_gradient(const Primitives& backend, const BackwardPass& pass, size_t layer,
                                  const Scaled& weight) {
  if (!pass.wants(AffineInputs::bias_index(layer))) return {};
  return backend.room_for_sums(weight.data.size(0), pass.output_grads.front());
}

Scaled round_output_gradient(const Primitives& backend, Format format, BackwardPass& pass,
                             size_t layer, const at::Tensor& grad, const Scaled& weight) {
  const at::Tensor sums = room_for_bias_gradient(backend, pass, layer, weight);
  Scaled rounded = backend.quantize(grad, format, sums);
  pass.add(AffineInputs::bias_index(layer), sums);
  return rounded;
}

void add_weight_gradient(const Primitives& backend, BackwardPass& pass, size_t layer,
                         const Scaled& grad, const Scaled& input) {
  if (pass.watch) pass.watch(AffineInputs::weight_index(layer), /*in_product=*/true, grad);
  if (!pass.wants(AffineInputs::weight_index(layer))) return;
  const auto [out, accumulate] =
      pass.buffer(AffineInputs::weight_index(layer), {grad.data.size(1), input.data.size(1)});
  backend.matmul(grad.t(), input, {}, out, accumulate);
}

void add_input_gradient(const Primitives& backend, BackwardPass& pass, const Scaled& grad,
                        const Scaled& weight) {
  if (!pass.wants(AffineInputs::kInput)) return;
  at::Tensor& total = pass.input_grads()[AffineInputs::kInput];
  if (total.defined()) {
    backend.matmul(grad, weight, {}, total, /*accumulate=*/true);
  } else {
    total = product(backend, grad, weight);
  }
}

}  // namespace mezzo::ops

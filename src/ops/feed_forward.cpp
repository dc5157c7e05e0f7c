#include "ops/feed_forward.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/affine_inputs.h"
#include "ops/arguments.h"

namespace mezzo::ops {
namespace {

// The layers in the order that they are recorded. Their weights are saved first, in this order.
constexpr size_t kUp = 0;
constexpr size_t kDown = 1;
constexpr size_t kLinear = 2;

void feed_forward_backward(const Primitives& backend, Format format, const Nonlinearity& function,
                           BackwardPass& pass) {
  const std::vector<Scaled>& weights = pass.saved;
  const Scaled& x = pass.saved[3];
  const Scaled& hidden = pass.saved[4];
  const Preactivations inputs{pass.saved[5], pass.saved[6]};

  const Scaled grad =
      backend.quantize(pass.output_grads[0], format, bias_gradient(pass, kDown, weights[kDown]));
  add_weight_gradient(backend, pass, kDown, grad, hidden);
  const Preactivations grads =
      backend.activate_backward(function, product(backend, grad, weights[kDown]), inputs, format,
                                bias_gradient(pass, kUp, weights[kUp]));
  add_weight_gradient(backend, pass, kUp, grads.z, x);
  add_input_gradient(backend, pass, grads.z, weights[kUp]);
  if (grads.linear.data.defined()) {
    add_weight_gradient(backend, pass, kLinear, grads.linear, x);
    add_input_gradient(backend, pass, grads.linear, weights[kLinear]);
  }
}

at::Tensor feed_rows_forward(const AffineInputs& inputs, const FeedForward& layers) {
  const Primitives& backend = primitives_for(inputs.x());
  const Format format = compute_format(inputs.x());
  const Nonlinearity function{layers.f, draw_dropout_mask(layers.dropout)};

  const Recording recording(inputs.tensors());
  std::vector<Scaled> saved(3);
  const auto apply = [&](size_t layer, const at::Tensor& parameter, const Scaled& input) {
    if (!parameter.defined()) return at::Tensor();
    saved[layer] = inputs.rounded_weight(layer, format);
    at::Tensor output = product(backend, input, saved[layer].t(), inputs.bias(layer));
    LayerWatch::report({parameter, input, output});
    return output;
  };
  const Scaled x = backend.quantize(inputs.x(), format, {});
  const at::Tensor z = apply(kUp, layers.up.weight, x);
  const Activated hidden =
      backend.activate(function, z, apply(kLinear, layers.linear, x), format, recording.active());
  const at::Tensor y = apply(kDown, layers.down.weight, hidden.output);

  saved.insert(saved.end(), {x, hidden.output, hidden.inputs.z, hidden.inputs.linear});
  return recording.finish({y}, std::move(saved), [&backend, format, function](BackwardPass& pass) {
    feed_forward_backward(backend, format, function, pass);
  })[0];
}

}  // namespace

at::Tensor feed_forward(const at::Tensor& x, const FeedForward& layers) {
  AffineInputs inputs("feed_forward: input", x, layers.up);
  inputs.add(layers.down, inputs.add(layers.up, x.size(-1)));
  if (layers.linear.defined()) {
    inputs.add({conform("feed_forward: linear weight", layers.linear, layers.up.weight.sizes(),
                        inputs.x())},
               x.size(-1));
  }
  return with_leading_sizes(feed_rows_forward(inputs, layers), x);
}

}  // namespace mezzo::ops

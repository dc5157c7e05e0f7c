#include "ops/linear.h"

#include <utility>

#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "core/describe.h"
#include "core/fail.h"
#include "core/layer_watch.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// Both ops record their inputs as x, then each layer's weight and bias.
constexpr size_t kInput = 0;
constexpr size_t weight_index(size_t layer) {
  return 1 + 2 * layer;
}
constexpr size_t bias_index(size_t layer) {
  return 2 + 2 * layer;
}

int64_t in_features(const Affine& layer) {
  if (!layer.weight.defined() || layer.weight.dim() != 2) {
    fail("linear: weight must be [out, in]; got {}", describe(layer.weight));
  }
  return layer.weight.size(1);
}

// Appends the layer's tensors, checked and converted, to `inputs`. Returns its output width.
int64_t add_layer(std::vector<at::Tensor>& inputs, const Affine& layer, int64_t in) {
  in_features(layer);
  const int64_t out = layer.weight.size(0);
  inputs.push_back(conform("linear: weight", layer.weight, {out, in}, inputs[kInput]));
  inputs.push_back(conform("linear: bias", layer.bias, {out}, inputs[kInput]));
  return out;
}

at::Tensor product(const Primitives& backend, const Scaled& a, const Scaled& b,
                   const at::Tensor& bias = {}) {
  const at::TensorOptions options = a.data.options().dtype(wide_type(a.data.scalar_type()));
  at::Tensor out = pooled_empty({a.data.size(0), b.data.size(1)}, options);
  backend.matmul(a, b, bias, out, /*accumulate=*/false);
  return out;
}

// Room for the layer's bias gradient, which is summed while the output's gradient is rounded.
at::Tensor bias_gradient(BackwardPass& pass, size_t layer, const Scaled& weight) {
  if (!pass.wants(bias_index(layer))) return {};
  at::Tensor sums = pass.output_grads.front().new_empty({weight.data.size(0)});
  pass.set(bias_index(layer), sums);
  return sums;
}

void weight_gradient(const Primitives& backend, BackwardPass& pass, size_t layer,
                     const Scaled& grad, const Scaled& input) {
  if (!pass.wants(weight_index(layer))) return;
  const auto [out, accumulate] =
      pass.buffer(weight_index(layer), {grad.data.size(1), input.data.size(1)});
  backend.matmul(grad.t(), input, {}, out, accumulate);
}

// Saved: x, then each weight.
void linear_backward(const Primitives& backend, Format format, BackwardPass& pass) {
  const Scaled& x = pass.saved[0];
  at::Tensor grad_x;
  for (size_t layer = 0; layer < pass.output_grads.size(); ++layer) {
    const Scaled& weight = pass.saved[1 + layer];
    const Scaled grad =
        backend.quantize(pass.output_grads[layer], format, bias_gradient(pass, layer, weight));
    weight_gradient(backend, pass, layer, grad, x);
    if (grad_x.defined()) {
      backend.matmul(grad, weight, {}, grad_x, /*accumulate=*/true);
    } else if (pass.wants(kInput)) {
      grad_x = product(backend, grad, weight);
    }
  }
  pass.set(kInput, std::move(grad_x));
}

// Saved: x, the up weight, z = up(x), f(z), the down weight.
void feed_forward_backward(const Primitives& backend, Format format, Activation f,
                           BackwardPass& pass) {
  const Scaled& x = pass.saved[0];
  const Scaled& up = pass.saved[1];
  const Scaled& z = pass.saved[2];
  const Scaled& hidden = pass.saved[3];
  const Scaled& down = pass.saved[4];

  const Scaled grad = backend.quantize(pass.output_grads[0], format, bias_gradient(pass, 1, down));
  weight_gradient(backend, pass, 1, grad, hidden);
  const Scaled grad_z = backend.activate_backward(f, product(backend, grad, down), z, format,
                                                  bias_gradient(pass, 0, up));
  weight_gradient(backend, pass, 0, grad_z, x);
  if (pass.wants(kInput)) pass.set(kInput, product(backend, grad_z, up));
}

}  // namespace

std::vector<at::Tensor> linear(const at::Tensor& x, const std::vector<Affine>& layers) {
  const int64_t width = in_features(layers.at(0));
  std::vector<at::Tensor> inputs{as_rows("linear: input", x, width)};
  for (const Affine& layer : layers) add_layer(inputs, layer, width);
  const Primitives& backend = primitives_for(x);
  const Format format = compute_format(x);

  std::vector<at::Tensor> outputs;
  {
    const Recording recording(inputs);
    std::vector<Scaled> saved{backend.quantize(inputs[kInput], format, {})};
    for (size_t i = 0; i < layers.size(); ++i) {
      saved.push_back(shared_operand(inputs[weight_index(i)], format));
      outputs.push_back(product(backend, saved[0], saved.back().t(), inputs[bias_index(i)]));
      LayerWatch::report({layers[i].weight, saved[0], outputs.back()});
    }
    outputs = recording.finish(
        std::move(outputs), std::move(saved),
        [&backend, format](BackwardPass& pass) { linear_backward(backend, format, pass); });
  }
  for (at::Tensor& output : outputs) output = with_leading_sizes(output, x);
  return outputs;
}

at::Tensor feed_forward(const at::Tensor& x, const Affine& up, Activation f, const Affine& down) {
  std::vector<at::Tensor> inputs{as_rows("feed_forward: input", x, in_features(up))};
  add_layer(inputs, down, add_layer(inputs, up, x.size(-1)));
  const Primitives& backend = primitives_for(x);
  const Format format = compute_format(x);

  at::Tensor y;
  {
    const Recording recording(inputs);
    const Scaled input = backend.quantize(inputs[kInput], format, {});
    const Scaled up_weight = shared_operand(inputs[weight_index(0)], format);
    const at::Tensor z = product(backend, input, up_weight.t(), inputs[bias_index(0)]);
    LayerWatch::report({up.weight, input, z});
    const Activated hidden = backend.activate(f, z, format, recording.active());
    const Scaled down_weight = shared_operand(inputs[weight_index(1)], format);
    y = product(backend, hidden.output, down_weight.t(), inputs[bias_index(1)]);
    LayerWatch::report({down.weight, hidden.output, y});
    y = recording.finish({y}, {input, up_weight, hidden.input, hidden.output, down_weight},
                         [&backend, format, f](BackwardPass& pass) {
                           feed_forward_backward(backend, format, f, pass);
                         })[0];
  }
  return with_leading_sizes(y, x);
}

}  // namespace mezzo::ops

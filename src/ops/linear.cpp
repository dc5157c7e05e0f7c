#include "ops/linear.h"

#include <algorithm>
#include <utility>

#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/accelerator.h"
#include "ops/affine_inputs.h"
#include "ops/arguments.h"

namespace mezzo::ops {
namespace {

// Saved: x, then each weight.
void linear_backward(const Primitives& backend, Format format, BackwardPass& pass) {
  const Accelerator* gpu = accelerator_for(pass.output_grads[0]);
  if (gpu == &backend && format.is_narrow() && !pass.watch) {
    gpu->linear_backward(pass, format);
    return;
  }
  for (size_t layer = 0; layer < pass.output_grads.size(); ++layer) {
    const Scaled& weight = pass.saved[1 + layer];
    const Scaled grad =
        round_output_gradient(backend, format, pass, layer, pass.output_grads[layer], weight);
    add_weight_gradient(backend, pass, layer, grad, pass.saved[0]);
    add_input_gradient(backend, pass, grad, weight);
  }
}

}  // namespace

std::vector<at::Tensor> linear(const at::Tensor& x, const std::vector<Affine>& layers) {
  AffineInputs inputs("linear: input", x, layers.at(0));
  for (const Affine& layer : layers) inputs.add(layer, x.size(-1));
  const Primitives& backend = primitives_for(x);
  const Format format = compute_format(x);

  std::vector<at::Tensor> outputs;
  {
    const Recording recording(inputs.tensors());
    std::vector<Scaled> saved{round_input(backend, inputs.x(), format)};
    for (size_t i = 0; i < layers.size(); ++i) {
      saved.push_back(inputs.rounded_weight(i, format));
      outputs.push_back(product(backend, saved[0], saved.back().t(), inputs.bias(i)));
      LayerWatch::report({layers[i].weight, saved[0], outputs.back()});
    }
    if (std::ranges::none_of(layers, &at::Tensor::requires_grad, &Affine::weight)) {
      saved[0] = {};  // Only a weight's gradient reads it.
    }
    outputs = recording.finish(
        std::move(outputs), std::move(saved),
        [&backend, format](BackwardPass& pass) { linear_backward(backend, format, pass); });
  }
  for (at::Tensor& output : outputs) output = with_leading_sizes(output, x);
  return outputs;
}

}  // namespace mezzo::ops

#include "ops/layer_norm.h"

#include <utility>

#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

at::Tensor normalize_rows(const NormInputs& inputs) {
  const Primitives& backend = primitives_for(inputs.x);
  const Recording recording({inputs.x, inputs.residual, inputs.weight, inputs.bias});
  const Normalized result =
      backend.layer_norm(inputs, compute_format(inputs.x), recording.active());
  const auto backward = [&backend, mask = inputs.dropout](BackwardPass& pass) {
    NormGradients grads = backend.layer_norm_backward(pass.output_grads[0], pass.saved[0],
                                                      pass.saved[1].data, pass.saved[2].data, mask);
    pass.set(0, std::move(grads.x));
    pass.set(1, std::move(grads.residual));
    pass.set(2, std::move(grads.weight));
    pass.set(3, std::move(grads.bias));
  };
  return recording.finish({result.output},
                          {result.normalized, {result.inverse_std}, {inputs.weight}}, backward)[0];
}

}  // namespace

at::Tensor layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                      double eps, const at::Tensor& residual, double dropout) {
  const int64_t width = weight.numel();
  NormInputs inputs{.x = as_rows("layer_norm: input", x, width),
                    .dropout = draw_dropout_mask(dropout),
                    .eps = eps};
  inputs.weight = conform("layer_norm: weight", weight, {width}, inputs.x);
  inputs.bias = conform("layer_norm: bias", bias, {width}, inputs.x);
  if (residual.defined()) {
    inputs.residual =
        as_rows("layer_norm: residual",
                conform("layer_norm: residual", residual, x.sizes(), inputs.x), width);
  }
  const at::Tensor y = normalize_rows(inputs);
  LayerWatch::report({weight, {}, y});
  return with_leading_sizes(y, x);
}

}  // namespace mezzo::ops

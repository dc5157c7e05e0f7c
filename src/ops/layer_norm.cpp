#include "ops/layer_norm.h"

#include <utility>
#include <vector>

#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/arguments.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// The output, then the sum if it is kept.
std::vector<at::Tensor> normalize_rows(const NormInputs& inputs) {
  const Primitives& backend = primitives_for(inputs.x);
  const Recording recording({inputs.x, inputs.residual, inputs.weight, inputs.bias});
  const Normalized result =
      backend.layer_norm(inputs, compute_format(inputs.x), recording.active());
  const auto backward = [&backend, kind = inputs.kind, mask = inputs.dropout](BackwardPass& pass) {
    if (pass.watch) pass.watch(2, /*in_product=*/false, {pass.output_grads[0]});
    NormGradients grads = backend.layer_norm_backward(
        {.kind = kind,
         .grad = pass.output_grads[0],
         .skip_grad = pass.output_grads.size() > 1 ? pass.output_grads[1] : at::Tensor(),
         .saved = {pass.saved[0], pass.saved[1].data},
         .weight = pass.saved[2].data,
         .dropout = mask,
         .bias_gradient = pass.wants(3)});
    pass.set(0, std::move(grads.x));
    pass.set(1, std::move(grads.residual));
    pass.set(2, std::move(grads.weight));
    pass.set(3, std::move(grads.bias));
  };
  std::vector<at::Tensor> outputs{result.output};
  if (inputs.keep_sum) outputs.push_back(result.sum);
  keep_operand(result.output, result.operand);
  return recording.finish(std::move(outputs),
                          {result.saved.rows, {result.saved.factors}, {inputs.weight}}, backward);
}

SumAndNorm normalize(const at::Tensor& x, const NormWeights& norm, const at::Tensor& residual,
                     double dropout, bool keep_sum) {
  NormInputs inputs = checked_norm_inputs(x, norm, residual, dropout);
  inputs.keep_sum = keep_sum;
  const std::vector<at::Tensor> outputs = normalize_rows(inputs);
  LayerWatch::report({norm.weight, {}, outputs[0]});
  return {keep_sum ? with_leading_sizes(outputs[1], x) : at::Tensor(),
          with_leading_sizes(outputs[0], x)};
}

}  // namespace

NormInputs checked_norm_inputs(const at::Tensor& x, const NormWeights& norm,
                               const at::Tensor& residual, double dropout) {
  const int64_t width = norm.weight.numel();
  NormInputs inputs{.kind = norm.kind,
                    .x = as_rows("layer_norm: input", x, width),
                    .dropout = draw_dropout_mask(dropout),
                    .eps = norm.eps};
  inputs.weight = conform("layer_norm: weight", norm.weight, {width}, inputs.x);
  inputs.bias = conform("layer_norm: bias", norm.bias, {width}, inputs.x);
  if (residual.defined()) {
    inputs.residual =
        as_rows("layer_norm: residual",
                conform("layer_norm: residual", residual, x.sizes(), inputs.x), width);
  }
  return inputs;
}

at::Tensor layer_norm(const at::Tensor& x, const NormWeights& norm, const at::Tensor& residual,
                      double dropout) {
  return normalize(x, norm, residual, dropout, /*keep_sum=*/false).normalized;
}

SumAndNorm sum_and_norm(const at::Tensor& x, const NormWeights& norm, const at::Tensor& residual,
                        double dropout) {
  return normalize(x, norm, residual, dropout, /*keep_sum=*/true);
}

}  // namespace mezzo::ops

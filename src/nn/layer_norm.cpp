#include "mezzo/nn/layer_norm.h"

#include "core/fail.h"
#include "ops/layer_norm.h"

namespace mezzo {

LayerNormImpl::LayerNormImpl(int64_t width, double eps) : width_(width), eps_(eps) {
  if (width <= 0 || !(eps >= 0)) {
    fail("LayerNorm: width must be positive and eps not negative; got {} and {}", width, eps);
  }
  LayerNormImpl::reset();
}

void LayerNormImpl::reset() {
  weight = register_parameter("weight", torch::ones({width_}));
  bias = register_parameter("bias", torch::zeros({width_}));
}

at::Tensor LayerNormImpl::forward(const at::Tensor& input) {
  return add_and_norm(input, {});
}

at::Tensor LayerNormImpl::add_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                       double dropout) {
  return ops::layer_norm(input, {weight, bias, eps_}, residual, is_training() ? dropout : 0);
}

SumAndNorm LayerNormImpl::sum_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                       double dropout) {
  const auto [sum, normalized] =
      ops::sum_and_norm(input, {weight, bias, eps_}, residual, is_training() ? dropout : 0);
  return {sum, normalized};
}

}  // namespace mezzo

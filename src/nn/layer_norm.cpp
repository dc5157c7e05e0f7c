#include "mezzo/nn/layer_norm.h"

#include "base/fail.h"
#include "nn/norm_weights.h"

namespace mezzo {

LayerNormImpl::LayerNormImpl(int64_t width, double eps)
    : LayerNormImpl(LayerNormOptions{width, eps}) {}

LayerNormImpl::LayerNormImpl(const LayerNormOptions& options) : options_(options) {
  if (options.width <= 0 || !(options.eps >= 0)) {
    fail("LayerNorm: width must be positive and eps not negative; got {} and {}", options.width,
         options.eps);
  }
  LayerNormImpl::reset();
}

void LayerNormImpl::reset() {
  weight = register_parameter("weight", torch::ones({options_.width}));
  if (options_.bias) bias = register_parameter("bias", torch::zeros({options_.width}));
}

at::Tensor LayerNormImpl::forward(const at::Tensor& input) {
  return add_and_norm(input, {});
}

at::Tensor LayerNormImpl::add_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                       double dropout) {
  return ops::layer_norm(input, weights_of(*this), residual, is_training() ? dropout : 0);
}

SumAndNorm LayerNormImpl::sum_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                       double dropout) {
  const auto [sum, normalized] =
      ops::sum_and_norm(input, weights_of(*this), residual, is_training() ? dropout : 0);
  return {sum, normalized};
}

}  // namespace mezzo

#include "mezzo/nn/rms_norm.h"

#include "base/fail.h"
#include "ops/layer_norm.h"

namespace mezzo {

RmsNormImpl::RmsNormImpl(int64_t width, double eps) : width_(width), eps_(eps) {
  if (width <= 0 || !(eps >= 0)) {
    fail("RmsNorm: width must be positive and eps not negative; got {} and {}", width, eps);
  }
  RmsNormImpl::reset();
}

void RmsNormImpl::reset() {
  weight = register_parameter("weight", torch::ones({width_}));
}

at::Tensor RmsNormImpl::forward(const at::Tensor& input) {
  return add_and_norm(input, {});
}

at::Tensor RmsNormImpl::add_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                     double dropout) {
  return ops::layer_norm(input, {weight, {}, eps_, kernels::NormKind::rms}, residual,
                         is_training() ? dropout : 0);
}

SumAndNorm RmsNormImpl::sum_and_norm(const at::Tensor& input, const at::Tensor& residual,
                                     double dropout) {
  const auto [sum, normalized] = ops::sum_and_norm(
      input, {weight, {}, eps_, kernels::NormKind::rms}, residual, is_training() ? dropout : 0);
  return {sum, normalized};
}

}  // namespace mezzo

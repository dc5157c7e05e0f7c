// Algorithm 2 of You et al., "Large Batch Optimization for Deep Learning" (2020), with the identity
// as its scaling function.
#include <ATen/ops/where.h>

#include <cmath>

#include "amp/optimizers/adam_settings.h"
#include "mezzo/amp/optimizer_step.h"

namespace mezzo {

std::vector<Moment> LAMB::moments(Shape shape) {
  return amp::adam_moments(shape);
}

OptimizerSettings LAMB::settings() const {
  return amp::adam_settings(beta1, beta2, eps);
}

void LAMB::update(const OptimizerStep& step) const {
  // Tensor::norm adds up in order on the CPU, and loses digits over an embedding table.
  const auto norm = [](const at::Tensor& x) { return x.square().sum().sqrt(); };
  for (const auto& [weight, grad, state, decay, steps] : step.weights) {
    const at::Tensor g = grad * step.gradient_factor;
    const at::Tensor& mean = state[0].lerp_(g, 1 - beta1);
    const at::Tensor& variance = state[1].mul_(beta2).addcmul_(g, g, 1 - beta2);
    const at::Tensor divisor = g.copy_(variance).div_(1 - std::pow(beta2, steps)).sqrt_().add_(eps);
    const at::Tensor direction =
        (weight * decay).addcdiv_(mean, divisor, 1 / (1 - std::pow(beta1, steps)));
    // A weight of zeros, such as a fresh bias, could otherwise never move.
    const at::Tensor size = norm(weight);
    const at::Tensor length = norm(direction);
    const at::Tensor trust = at::where(size.gt(0).logical_and(length.gt(0)), size / length, 1);
    weight.addcmul_(direction, trust, -step.learning_rate);
  }
}

}  // namespace mezzo

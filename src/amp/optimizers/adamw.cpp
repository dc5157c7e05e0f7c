#include <cmath>
#include <vector>

#include "amp/gradients/flat_tensor.h"
#include "amp/optimizers/adam_settings.h"
#include "kernels/cpu/optimizer.h"
#include "kernels/trace.h"
#include "mezzo/amp/optimizer_step.h"

namespace mezzo {

std::vector<Moment> AdamW::moments(Shape shape) {
  return amp::adam_moments(shape);
}

OptimizerSettings AdamW::settings() const {
  return amp::adam_settings(beta1, beta2, eps);
}

void AdamW::update(const OptimizerStep& step) const {
  const at::Device device = step.weights.front().weight.device();
  std::vector<kernels::AdamWTensor> on_cpu;
  std::vector<kernels::AdamWTensor> on_gpu;
  for (const auto& [weight, grad, state, decay_rate, steps] : step.weights) {
    const at::Tensor& mean = state[0];
    const at::Tensor& variance = state[1];
    const double decay = 1 - step.learning_rate * decay_rate;
    const double step_size = step.learning_rate / (1 - std::pow(beta1, steps));
    const double correction = 1 / std::sqrt(1 - std::pow(beta2, steps));
    const bool for_gpu = amp::are_flat_on(device, weight, grad, mean, variance);
    if (for_gpu || amp::are_flat(weight, grad, mean, variance)) {
      (for_gpu ? on_gpu : on_cpu)
          .push_back({amp::elements_to_modify(weight), amp::elements(grad).data(),
                      amp::elements(mean).data(), amp::elements(variance).data(),
                      static_cast<float>(decay), static_cast<float>(step_size),
                      static_cast<float>(correction)});
    } else {
      kernels::Trace::record_fallback("adamw");
      const at::Tensor g = grad * step.gradient_factor;
      mean.lerp_(g, 1 - beta1);
      variance.mul_(beta2).addcmul_(g, g, 1 - beta2);
      weight.mul_(decay).addcdiv_(mean, variance.sqrt() * correction + eps, -step_size);
    }
  }
  const auto factor = static_cast<float>(step.gradient_factor);
  if (!on_cpu.empty()) kernels::adamw(on_cpu, factor, {beta1, beta2, eps});
  if (!on_gpu.empty()) ops::accelerator()->adamw(device, on_gpu, factor, {beta1, beta2, eps});
}

}  // namespace mezzo

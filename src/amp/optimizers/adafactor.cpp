#include "kernels/cpu/adafactor.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "amp/gradients/flat_tensor.h"
#include "kernels/trace.h"
#include "mezzo/amp/optimizer_step.h"

namespace mezzo {
namespace {

// Along `dim`, which is kept, with no temporary of x's size.
at::Tensor mean_squares(const at::Tensor& x, int64_t dim) {
  return x.norm(2, {dim}, /*keepdim=*/true).square() / x.size(dim);
}

}  // namespace

// In fp64, which holds the square of any gradient. A vector is a matrix of one row.
std::vector<Moment> Adafactor::moments(Shape shape) {
  const int64_t columns = shape.empty() ? 1 : shape.back();
  const int64_t rows = shape.size() >= 2 ? shape[shape.size() - 2] : 1;
  const Shape stack = shape.first(shape.size() >= 2 ? shape.size() - 2 : 0);
  const int64_t matrices = std::reduce(stack.begin(), stack.end(), int64_t{1}, std::multiplies());
  return {{"row", {matrices, rows, 1}, true}, {"column", {matrices, 1, columns}, true}};
}

void Adafactor::update(const OptimizerStep& step) {
  constexpr double kEps = 1e-30;
  constexpr double kDecayRate = -0.8;
  const double rate = step.learning_rate;
  const at::Device device = step.weights.front().weight.device();
  std::vector<kernels::AdafactorTensor> on_cpu;
  std::vector<kernels::AdafactorTensor> on_gpu;
  for (const auto& [weight, grad, state, decay_rate, steps] : step.weights) {
    const at::Tensor& row = state[0];
    const at::Tensor& column = state[1];
    const double beta2 = 1 - std::pow(steps, kDecayRate);
    const double decay = 1 - rate * decay_rate;
    const bool for_gpu = amp::are_flat_on(device, weight, grad);
    if (for_gpu || amp::are_flat(weight, grad)) {
      (for_gpu ? on_gpu : on_cpu)
          .push_back({row.size(0), row.size(1), column.size(2),
                      amp::elements_to_modify(weight).data(), amp::elements(grad).data(),
                      row.data_ptr<double>(), column.data_ptr<double>(), beta2, decay});
    } else {
      kernels::Trace::record_fallback("adafactor");
      // One fp64 copy becomes the update in place: a large embedding alone takes 1 GB of them.
      const at::Tensor copy = grad.new_empty(grad.sizes(), at::kDouble).copy_(grad);
      const at::Tensor u = copy.view({-1, row.size(1), column.size(2)}).mul_(step.gradient_factor);
      row.mul_(beta2).add_(mean_squares(u, 2) + kEps, 1 - beta2);
      column.mul_(beta2).add_(mean_squares(u, 1) + kEps, 1 - beta2);
      u.mul_((row / row.mean(1, /*keepdim=*/true)).rsqrt()).mul_(column.rsqrt());
      u.mul_(-rate / mean_squares(u.flatten(), 0).sqrt().clamp_min(1));
      weight.copy_(copy.add_(weight, decay));
    }
  }
  const kernels::AdafactorConstants constants{step.gradient_factor, rate, kEps};
  if (!on_cpu.empty()) kernels::adafactor(on_cpu, constants);
  if (!on_gpu.empty()) ops::accelerator()->adafactor(device, on_gpu, constants);
}

}  // namespace mezzo

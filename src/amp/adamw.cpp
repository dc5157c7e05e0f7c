#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include <cmath>
#include <utility>

#include "amp/flat_tensor.h"
#include "amp/option_checks.h"
#include "amp/updaters.h"
#include "kernels/cpu/optimizer.h"
#include "kernels/trace.h"

namespace mezzo::amp {
namespace {

class AdamWUpdater final : public Updater {
 public:
  AdamWUpdater(const AdamW& options, std::vector<double> decays)
      : options_(options), decays_(std::move(decays)), moments_(decays_.size()) {
    check_not_negative("the learning rate", options.lr);
    for (const auto& [name, beta] : {std::pair("beta1", options.beta1), {"beta2", options.beta2}}) {
      check_option(beta >= 0 && beta < 1, name, beta, "0 or more and below 1");
    }
    check_positive_float("eps", options.eps);  // At 0, a zero gradient would give 0 / 0.
  }

  double learning_rate() const override { return options_.lr; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    const double lr = options_.lr * rate_factor;
    const kernels::AdamWConstants constants{options_.beta1, options_.beta2, options_.eps};
    const at::Device device = gradients.front().weight.device();
    std::vector<kernels::AdamWTensor> flat;
    std::vector<kernels::AdamWTensor> on_gpu;
    for (const auto& [index, name, weight, grad] : gradients) {
      auto& [mean, variance, steps] = moments_for(index, weight);
      ++steps;
      const double decay = 1 - lr * decays_[index];
      const double step_size = lr / (1 - std::pow(constants.beta1, steps));
      const double correction = 1 / std::sqrt(1 - std::pow(constants.beta2, steps));
      const bool for_gpu = are_flat_on(device, weight, grad, mean, variance);
      if (for_gpu || are_flat(weight, grad, mean, variance)) {
        (for_gpu ? on_gpu : flat)
            .push_back({elements_to_modify(weight), elements(grad).data(), elements(mean).data(),
                        elements(variance).data(), static_cast<float>(decay),
                        static_cast<float>(step_size), static_cast<float>(correction)});
      } else {
        kernels::Trace::record_fallback("adamw");
        const at::Tensor g = grad * grad_factor;
        mean.lerp_(g, 1 - constants.beta1);
        variance.mul_(constants.beta2).addcmul_(g, g, 1 - constants.beta2);
        weight.mul_(decay).addcdiv_(mean, variance.sqrt() * correction + constants.eps, -step_size);
      }
    }
    const auto factor = static_cast<float>(grad_factor);
    if (!flat.empty()) kernels::adamw(flat, factor, constants);
    if (!on_gpu.empty()) ops::accelerator()->adamw(device, on_gpu, factor, constants);
  }

  void save(const MasterWeights& masters, NamedTensors& state) const override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const auto& [mean, variance, steps] = moments_[i];
      if (steps == 0) continue;
      const std::string prefix = state_prefix("adamw", masters.parameters()[i]);
      state.insert({{prefix + "mean", mean},
                    {prefix + "variance", variance},
                    {prefix + "steps", count_tensor(steps)}});
    }
  }

  void load(const MasterWeights& masters, StateReader& state) override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const std::string prefix = state_prefix("adamw", masters.parameters()[i]);
      if (!state.has(prefix + "steps")) continue;
      const at::IntArrayRef sizes = masters.parameters()[i].value.sizes();
      moments_[i] = {state.take(prefix + "mean", sizes, at::kFloat),
                     state.take(prefix + "variance", sizes, at::kFloat),
                     state.take_count(prefix + "steps")};
    }
  }

 private:
  struct Moments {
    at::Tensor mean;
    at::Tensor variance;
    int64_t steps = 0;  // Each weight's own, since a step may not reach them all.
  };

  // Made on first use, so that frozen weights cost nothing, and kept on the weight's device.
  Moments& moments_for(size_t index, const at::Tensor& weight) {
    Moments& moments = moments_[index];
    for (at::Tensor* moment : {&moments.mean, &moments.variance}) {
      *moment = moment->defined() ? moment->to(weight.device()) : at::zeros_like(weight);
    }
    return moments;
  }

  AdamW options_;
  std::vector<double> decays_;
  std::vector<Moments> moments_;
};

}  // namespace

std::unique_ptr<Updater> make_adamw(const AdamW& options, std::vector<double> decays) {
  return std::make_unique<AdamWUpdater>(options, std::move(decays));
}

}  // namespace mezzo::amp

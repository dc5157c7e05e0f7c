#include "amp/updater.h"

#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/nn/modules/normalization.h>
#include <torch/optim/optimizer.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "amp/flat_tensor.h"
#include "amp/option_checks.h"
#include "core/describe.h"
#include "core/fail.h"
#include "core/letter_case.h"
#include "kernels/cpu/adafactor.h"
#include "kernels/cpu/optimizer.h"

namespace mezzo::amp {
namespace {

bool names_bias_or_norm(const std::string& name) {
  constexpr std::array<std::string_view, 5> kMarks = {"bias", "layernorm", "rmsnorm", ".norm.",
                                                      "_norm."};
  const std::string path = '.' + ascii_lower(name) + '.';
  return std::ranges::any_of(kMarks,
                             [&](auto mark) { return path.find(mark) != std::string::npos; });
}

// Each master's weight decay, by the rule of Transformers' Trainer.
std::vector<double> weight_decays(double weight_decay, const MasterWeights& masters,
                                  const torch::nn::Module& module) {
  check_not_negative("weight_decay", weight_decay);
  std::unordered_set<const c10::TensorImpl*> in_layer_norms;
  for (const auto& layer : module.modules(/*include_self=*/false)) {
    // Mezzo's own is known by name, since this folder cannot link to it.
    if (layer->as<torch::nn::LayerNormImpl>() || layer->name() == "mezzo::LayerNormImpl") {
      for (const at::Tensor& parameter : layer->parameters()) {
        in_layer_norms.insert(parameter.unsafeGetTensorImpl());
      }
    }
  }
  std::vector<double> decays;
  for (const auto& [name, value] : masters.parameters()) {
    const bool spared =
        names_bias_or_norm(name) || in_layer_norms.contains(value.unsafeGetTensorImpl());
    decays.push_back(spared ? 0 : weight_decay);
  }
  return decays;
}

std::string state_prefix(std::string_view optimizer, const MasterWeights::Parameter& master) {
  return std::format("{}/{}/", optimizer, master.name);
}

class SgdUpdater final : public Updater {
 public:
  SgdUpdater(const SGD& options, std::vector<double> decays)
      : lr_(options.lr), decays_(std::move(decays)) {
    check_not_negative("the learning rate", lr_);
  }

  double learning_rate() const override { return lr_; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    const double lr = lr_ * rate_factor;
    std::vector<kernels::SgdTensor> flat;
    for (const auto& [index, name, weight, grad] : gradients) {
      const double decay = 1 - lr * decays_[index];
      if (are_flat(weight, grad)) {
        flat.push_back(
            {elements_to_modify(weight), elements(grad).data(), static_cast<float>(decay)});
      } else {
        weight.mul_(decay).sub_(grad * grad_factor, lr);
      }
    }
    if (!flat.empty()) kernels::sgd(flat, static_cast<float>(grad_factor), static_cast<float>(lr));
  }

 private:
  double lr_;
  std::vector<double> decays_;
};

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

class AdafactorUpdater final : public Updater {
 public:
  AdafactorUpdater(const Adafactor& options, std::vector<double> decays)
      : lr_(options.lr), decays_(std::move(decays)), moments_(decays_.size()) {
    check_not_negative("the learning rate", lr_);
  }

  double learning_rate() const override { return lr_; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    const double lr = lr_ * rate_factor;
    std::vector<kernels::AdafactorTensor> flat;
    for (const auto& [index, name, weight, grad] : gradients) {
      auto& [row, column, steps] = moments_for(index, weight);
      const double beta2 = 1 - std::pow(++steps, kDecayRate);
      const double decay = 1 - lr * decays_[index];
      if (are_flat(weight, grad)) {
        flat.push_back({row.size(0), row.size(1), column.size(2), elements_to_modify(weight).data(),
                        elements(grad).data(), row.data_ptr<double>(), column.data_ptr<double>(),
                        beta2, decay});
      } else {
        const at::Tensor g =
            grad.to(at::kDouble).reshape({-1, row.size(1), column.size(2)}) * grad_factor;
        const at::Tensor squares = g.square() + kEps;
        row.mul_(beta2).add_(squares.mean(2, /*keepdim=*/true), 1 - beta2);
        column.mul_(beta2).add_(squares.mean(1, /*keepdim=*/true), 1 - beta2);
        const at::Tensor u = g * (row / row.mean(1, /*keepdim=*/true) * column).rsqrt();
        const at::Tensor clipped = u / u.square().mean().sqrt().clamp_min(1);
        weight.copy_(weight.to(at::kDouble) * decay - clipped.reshape_as(weight) * lr);
      }
    }
    if (!flat.empty()) kernels::adafactor(flat, {grad_factor, lr, kEps});
  }

  void save(const MasterWeights& masters, NamedTensors& state) const override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const auto& [row, column, steps] = moments_[i];
      if (steps == 0) continue;
      const std::string prefix = state_prefix("adafactor", masters.parameters()[i]);
      state.insert({{prefix + "row", row},
                    {prefix + "column", column},
                    {prefix + "steps", count_tensor(steps)}});
    }
  }

  void load(const MasterWeights& masters, StateReader& state) override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const std::string prefix = state_prefix("adafactor", masters.parameters()[i]);
      if (!state.has(prefix + "steps")) continue;
      auto& [row, column, steps] = moments_for(i, masters.parameters()[i].value);
      row = state.take(prefix + "row", row.sizes(), at::kDouble);
      column = state.take(prefix + "column", column.sizes(), at::kDouble);
      steps = state.take_count(prefix + "steps");
    }
  }

 private:
  static constexpr double kEps = 1e-30;
  static constexpr double kDecayRate = -0.8;

  // In fp64, which holds the square of any gradient. A vector is a matrix of one row.
  struct Moments {
    at::Tensor row;     // [matrices, rows, 1]
    at::Tensor column;  // [matrices, 1, columns]
    int64_t steps = 0;
  };

  Moments& moments_for(size_t index, const at::Tensor& weight) {
    Moments& moments = moments_[index];
    if (!moments.row.defined()) {
      const int64_t rows = weight.dim() >= 2 ? weight.size(-2) : 1;
      const int64_t columns = weight.dim() >= 1 ? weight.size(-1) : 1;
      const int64_t matrices = weight.numel() / (rows * columns);
      moments.row = weight.new_zeros({matrices, rows, 1}, at::kDouble);
      moments.column = weight.new_zeros({matrices, 1, columns}, at::kDouble);
    }
    for (at::Tensor* moment : {&moments.row, &moments.column}) {
      *moment = moment->to(weight.device());
    }
    return moments;
  }

  double lr_;
  std::vector<double> decays_;
  std::vector<Moments> moments_;
};

class StockUpdater final : public Updater {
 public:
  StockUpdater(std::shared_ptr<torch::optim::Optimizer> optimizer, const MasterWeights& masters)
      : optimizer_(std::move(optimizer)) {
    if (!optimizer_ || optimizer_->param_groups().empty()) {
      fail("the stock optimizer is null or has no parameter group");
    }
    for (const auto& master : masters.parameters()) {
      masters_.insert(master.value.unsafeGetTensorImpl());
    }
    reject_foreign_parameters();
  }

  double learning_rate() const override {
    return optimizer_->param_groups().front().options().get_lr();
  }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    reject_foreign_parameters();  // Groups can be added at any time.
    rescale_gradients(gradients, grad_factor);

    // The rates are put back, so that they stay the user's to read and set.
    auto& groups = optimizer_->param_groups();
    std::vector<double> rates;
    for (auto& group : groups) {
      rates.push_back(group.options().get_lr());
      group.options().set_lr(rates.back() * rate_factor);
    }
    const auto restore = c10::make_scope_exit([&] {
      for (size_t i = 0; i < rates.size(); ++i) groups[i].options().set_lr(rates[i]);
    });
    optimizer_->step();
  }

 private:
  // Their gradients would stay scaled and unchecked.
  void reject_foreign_parameters() const {
    for (const auto& group : optimizer_->param_groups()) {
      for (const at::Tensor& parameter : group.params()) {
        if (parameter.requires_grad() && !masters_.contains(parameter.unsafeGetTensorImpl())) {
          fail(
              "the optimizer holds a tensor of shape {} that is not a parameter of the wrapped "
              "module. Wrap one module that holds everything to train",
              describe(parameter.sizes()));
        }
      }
    }
  }

  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  std::unordered_set<const c10::TensorImpl*> masters_;
};

}  // namespace

std::unique_ptr<Updater> make_updater(const OptimizerChoice& choice, const MasterWeights& masters,
                                      const torch::nn::Module& module) {
  if (const auto* adamw = std::get_if<AdamW>(&choice)) {
    return std::make_unique<AdamWUpdater>(*adamw,
                                          weight_decays(adamw->weight_decay, masters, module));
  }
  if (const auto* adafactor = std::get_if<Adafactor>(&choice)) {
    return std::make_unique<AdafactorUpdater>(
        *adafactor, weight_decays(adafactor->weight_decay, masters, module));
  }
  if (const auto* sgd = std::get_if<SGD>(&choice)) {
    return std::make_unique<SgdUpdater>(*sgd, weight_decays(sgd->weight_decay, masters, module));
  }
  return std::make_unique<StockUpdater>(std::get<std::shared_ptr<torch::optim::Optimizer>>(choice),
                                        masters);
}

}  // namespace mezzo::amp

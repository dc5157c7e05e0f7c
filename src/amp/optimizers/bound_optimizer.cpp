#include "amp/optimizers/bound_optimizer.h"

#include <torch/nn/modules/normalization.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_set>

#include "amp/option_checks.h"
#include "base/letter_case.h"
#include "mezzo/amp/optimizer_step.h"
#include "mezzo/core/modules.h"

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
std::vector<double> weight_decays(double weight_decay, const MasterWeights& masters) {
  check_not_negative("weight_decay", weight_decay);
  std::unordered_set<const c10::TensorImpl*> in_layer_norms;
  for (const auto& layer : masters.module().modules(/*include_self=*/false)) {
    if (layer->as<torch::nn::LayerNormImpl>() || layer->as<NormLayer>()) {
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

class BoundRule final : public BoundOptimizer {
 public:
  BoundRule(std::shared_ptr<const OptimizerChoice::AnyRule> rule, const MasterWeights& masters)
      : rule_(std::move(rule)), masters_(masters), states_(masters.parameters().size()) {
    const OptimizerSettings settings = rule_->settings();
    decays_ = weight_decays(settings.at("weight_decay"), masters);
    lr_ = settings.at("learning_rate");
    check_not_negative("the learning rate", lr_);
  }

  double learning_rate() const override { return lr_; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    OptimizerStep step{.gradient_factor = grad_factor, .learning_rate = lr_ * rate_factor};
    for (const auto& [index, name, weight, grad] : gradients) {
      auto& [moments, steps] = states_[index];
      // Made on first use, so that frozen weights cost nothing.
      if (steps++ == 0) moments = first_moments(weight);
      for (at::Tensor& moment : moments) moment = moment.to(weight.device());
      step.weights.push_back({weight, grad, moments, decays_[index], steps});
    }
    rule_->update(step);
  }

  void save(NamedTensors& state) const override {
    for (size_t i = 0; i < states_.size(); ++i) {
      const auto& [moments, steps] = states_[i];
      if (steps == 0) continue;
      const std::vector<Moment> listed = rule_->moments(masters_.parameters()[i].value.sizes());
      for (size_t m = 0; m < moments.size(); ++m) state[prefix(i) + listed[m].name] = moments[m];
      state[prefix(i) + "steps"] = count_tensor(steps);
    }
  }

  void load(StateReader& state) override {
    for (size_t i = 0; i < states_.size(); ++i) {
      if (!state.has(prefix(i) + "steps")) continue;
      for (const Moment& moment : rule_->moments(masters_.parameters()[i].value.sizes())) {
        states_[i].moments.push_back(
            state.take(prefix(i) + moment.name, moment.shape, dtype_of(moment)));
      }
      states_[i].steps = state.take_count(prefix(i) + "steps");
    }
  }

 private:
  struct State {
    std::vector<at::Tensor> moments;
    int64_t steps = 0;
  };

  static at::ScalarType dtype_of(const Moment& moment) {
    return moment.is_fp64 ? at::kDouble : at::kFloat;
  }

  std::vector<at::Tensor> first_moments(const at::Tensor& weight) const {
    std::vector<at::Tensor> moments;
    for (const Moment& moment : rule_->moments(weight.sizes())) {
      moments.push_back(weight.new_zeros(moment.shape, dtype_of(moment)));
    }
    return moments;
  }

  std::string prefix(size_t index) const {
    return std::format("{}/{}/", rule_->name(), masters_.parameters()[index].name);
  }

  std::shared_ptr<const OptimizerChoice::AnyRule> rule_;
  const MasterWeights& masters_;
  std::vector<State> states_;
  std::vector<double> decays_;
  double lr_ = 0;
};

}  // namespace

std::unique_ptr<BoundOptimizer> bind_optimizer(const OptimizerChoice& choice,
                                               const MasterWeights& masters) {
  if (!choice.rule()) return bind_stock(choice.stock(), masters);
  return std::make_unique<BoundRule>(choice.rule(), masters);
}

}  // namespace mezzo::amp

#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mezzo/core/export.h"

namespace torch::optim {
class Optimizer;
}  // namespace torch::optim

namespace MEZZO_PUBLIC mezzo {

struct OptimizerStep;  // In mezzo/amp/optimizer_step.h.

using Shape = std::span<const int64_t>;

/// A tensor that an optimizer keeps for one weight. It starts as zeros.
struct Moment {
  std::string name;
  std::vector<int64_t> shape;
  bool is_fp64 = false;
};

using OptimizerSettings = std::map<std::string, double>;

/// An optimizer is a struct of settings with an `update`. Mezzo holds its moments, saves them, and
/// applies the schedule and the choice of weights to decay. It may also have:
///
/// - `moments(Shape)`, which returns the `std::vector<Moment>` for a weight of that shape;
/// - `settings()`, which returns its further `OptimizerSettings` for a run's record, and throws
///   InputError if one is out of range.
template <class Rule>
concept UpdateRule = requires(const Rule& rule, const OptimizerStep& step) {
  { Rule::kName } -> std::convertible_to<std::string_view>;
  { rule.lr } -> std::convertible_to<double>;
  { rule.weight_decay } -> std::convertible_to<double>;
  rule.update(step);
};

/// Fused AdamW, with PyTorch's arithmetic and the defaults of Transformers' Trainer.
struct AdamW {
  double lr = 5e-5;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;  ///< Spares biases and norm weights, as Trainer does.

  static constexpr std::string_view kName = "adamw";
  static std::vector<Moment> moments(Shape shape);
  OptimizerSettings settings() const;
  void update(const OptimizerStep& step) const;
};

/// Fused gradient descent without momentum.
struct SGD {
  double lr = 1e-3;
  double weight_decay = 0;

  static constexpr std::string_view kName = "sgd";
  static void update(const OptimizerStep& step);
};

/// Fused Adafactor, as Transformers' Trainer configures it: the given rate, no momentum, and each
/// tensor's update clipped to a root mean square of 1. A matrix keeps one moment for each row and
/// column; a tensor of more axes is a stack of matrices.
struct Adafactor {
  double lr = 5e-5;
  double weight_decay = 0;

  static constexpr std::string_view kName = "adafactor";
  static std::vector<Moment> moments(Shape shape);
  static void update(const OptimizerStep& step);
};

/// LAMB (You et al., 2020), for large batches: AdamW's update, brought to the norm of its weight.
struct LAMB {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-6;
  double weight_decay = 0;

  static constexpr std::string_view kName = "lamb";
  static std::vector<Moment> moments(Shape shape);
  OptimizerSettings settings() const;
  void update(const OptimizerStep& step) const;
};

/// Any `UpdateRule`, or a stock optimizer over parameters of the wrapped module. A stock one is
/// stepped with unscaled, clipped fp32 gradients, and the schedule multiplies each group's rate.
class OptimizerChoice {
 public:
  /// An `UpdateRule` of any type.
  struct AnyRule {
    virtual ~AnyRule() = default;
    virtual std::string_view name() const = 0;
    /// Its own, with `learning_rate` and `weight_decay`.
    virtual OptimizerSettings settings() const = 0;
    virtual std::vector<Moment> moments(Shape shape) const = 0;
    virtual void update(const OptimizerStep& step) const = 0;
  };

  OptimizerChoice() : OptimizerChoice(AdamW{}) {}

  template <UpdateRule Rule>
  // NOLINTNEXTLINE(google-explicit-constructor): options are written as `.optimizer = AdamW{}`.
  OptimizerChoice(Rule rule) : rule_(std::make_shared<Holder<Rule>>(std::move(rule))) {}

  template <std::convertible_to<std::shared_ptr<torch::optim::Optimizer>> Pointer>
  // NOLINTNEXTLINE(google-explicit-constructor): as above.
  OptimizerChoice(Pointer stock) : stock_(std::move(stock)) {}

  /// Null for a stock optimizer.
  const std::shared_ptr<const AnyRule>& rule() const { return rule_; }
  /// Null for a rule.
  const std::shared_ptr<torch::optim::Optimizer>& stock() const { return stock_; }

 private:
  template <class Rule>
  struct Holder final : AnyRule {
    explicit Holder(Rule held) : rule(std::move(held)) {}

    std::string_view name() const override { return Rule::kName; }

    OptimizerSettings settings() const override {
      OptimizerSettings all{{"learning_rate", rule.lr}, {"weight_decay", rule.weight_decay}};
      if constexpr (requires { rule.settings(); }) all.merge(rule.settings());
      return all;
    }

    std::vector<Moment> moments([[maybe_unused]] Shape shape) const override {
      if constexpr (requires { rule.moments(shape); }) {
        return rule.moments(shape);
      } else {
        return {};
      }
    }

    void update(const OptimizerStep& step) const override { rule.update(step); }

    Rule rule;
  };

  std::shared_ptr<const AnyRule> rule_;
  std::shared_ptr<torch::optim::Optimizer> stock_;
};

}  // namespace MEZZO_PUBLIC mezzo

// LAMB, and a user's own update rule.

#include <cmath>
#include <vector>

#include "amp/modules.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/amp/optimizer_step.h"

namespace mezzo::test {
namespace {

// Algorithm 2 of the paper, for one layer.
struct PapersLamb {
  void step(const std::vector<double>& g, const LAMB& o, double decay) {
    ++t;
    std::vector<double> u(x.size());
    double x_norm = 0;
    double u_norm = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      m[i] = o.beta1 * m[i] + (1 - o.beta1) * g[i];
      v[i] = o.beta2 * v[i] + (1 - o.beta2) * g[i] * g[i];
      const double r = m[i] / (1 - std::pow(o.beta1, t)) /
                       (std::sqrt(v[i] / (1 - std::pow(o.beta2, t))) + o.eps);
      u[i] = r + decay * x[i];
      x_norm = std::hypot(x_norm, x[i]);
      u_norm = std::hypot(u_norm, u[i]);
    }
    const double trust = x_norm > 0 && u_norm > 0 ? x_norm / u_norm : 1;
    for (size_t i = 0; i < x.size(); ++i) x[i] -= o.lr * trust * u[i];
  }

  std::vector<double> x;
  std::vector<double> m = std::vector<double>(x.size());
  std::vector<double> v = m;
  int t = 0;
};

TEST(Lamb, FollowsItsPaperUnderALossScale) {
  const LAMB options{.lr = 0.05, .beta1 = 0.8, .beta2 = 0.95, .eps = 1e-3, .weight_decay = 0.1};
  std::vector<PapersLamb> exact{{{3, -4, 0.5}}, {{0, 0, 0}}};
  torch::nn::Module model;
  const std::vector<at::Tensor> weights{
      model.register_parameter("weight", torch::tensor(exact[0].x, at::kFloat)),
      model.register_parameter("bias", torch::tensor(exact[1].x, at::kFloat))};
  MixedPrecision amp(model, {.precision = Precision::fp16, .optimizer = options});
  for (int step = 0; step < 10; ++step) {
    const std::vector<double> g{std::sin(step), 0.01 * step, -2};
    amp.backward([&] { return ((weights[0] + weights[1]) * torch::tensor(g, at::kFloat)).sum(); });
    ASSERT_TRUE(amp.step().applied);
    exact[0].step(g, options, options.weight_decay);
    exact[1].step(g, options, 0);
    for (size_t i = 0; i < 2; ++i) {
      EXPECT_LT(relative_error(weights[i], torch::tensor(exact[i].x, at::kDouble)), 2e-6) << step;
    }
  }
  EXPECT_THROW(MixedPrecision(model, {.optimizer = LAMB{.beta2 = 1}}), InputError);
}

struct Momentum {
  static constexpr std::string_view kName = "momentum";

  static std::vector<Moment> moments(Shape shape) {
    return {{"velocity", {shape.begin(), shape.end()}}};
  }

  void update(const OptimizerStep& step) const {
    for (const WeightUpdate& each : step.weights) {
      each.moments[0].mul_(friction).add_(each.gradient, step.gradient_factor);
      each.weight.sub_(each.moments[0], step.learning_rate);
    }
  }

  double lr = 1;
  double weight_decay = 0;
  double friction = 0.5;
};

TEST(UpdateRule, OfAUserGetsItsMomentsKeptAndSaved) {
  torch::nn::Module model;
  const at::Tensor weight = model.register_parameter("weight", torch::zeros({1}));
  const MixedPrecisionOptions options{.precision = Precision::fp16, .optimizer = Momentum{}};
  const auto loss = [&] { return 4 * weight.sum(); };
  MixedPrecision first(model, options);
  train_step(first, loss);
  train_step(first, loss);
  EXPECT_EQ(weight.item<float>(), -4 - 6);
  EXPECT_EQ(first.state().at("momentum/weight/velocity").item<float>(), 6);

  MixedPrecision second(model, options);
  second.load_state(first.state());
  train_step(second, loss);
  EXPECT_EQ(weight.item<float>(), -4 - 6 - 7);
}

}  // namespace
}  // namespace mezzo::test

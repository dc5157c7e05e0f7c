// Master weights, optimizers and schedules.

#include <algorithm>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <numbers>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "amp/modules.h"
#include "kernels/cpu/isa.h"
#include "kernels/trace.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/amp/schedule.h"
#include "mezzo/nn/layer_norm.h"
#include "ops/backend.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const MixedPrecisionOptions kDescent{.precision = Precision::fp16, .optimizer = SGD{.lr = 1}};

TEST(Schedule, FollowsTransformersFormulas) {
  const auto expect_factors = [](const Schedule& schedule, const std::vector<double>& expected) {
    for (int64_t step = 0; step < std::ssize(expected); ++step) {
      EXPECT_NEAR(learning_rate_factor(schedule, step), expected[step], 1e-15) << "step " << step;
    }
  };
  constexpr double kSwing = std::numbers::sqrt2 / 4;  // cos(pi / 4) / 2
  expect_factors({}, {1, 1});
  expect_factors({Decay::constant, 2}, {0, 0.5, 1, 1});
  expect_factors({Decay::linear, 0, 4}, {1, 0.75, 0.5, 0.25, 0, 0});
  expect_factors({Decay::linear, 2, 6}, {0, 0.5, 1, 0.75, 0.5, 0.25, 0, 0});
  expect_factors({Decay::cosine, 2, 6}, {0, 0.5, 1, 0.5 + kSwing, 0.5, 0.5 - kSwing, 0, 0});
  expect_factors({Decay::cosine, 2, 2}, {0, 0.5, 0});
}

// A bowl, with a contiguous weight, a transposed one, and a bias that sits out every third step.
struct Bowl : torch::nn::Module {
  explicit Bowl(at::ScalarType dtype) {
    torch::manual_seed(0);
    weight = register_parameter("weight", torch::randn({5, 7}).to(dtype));
    strided = register_parameter("strided", torch::randn({3, 4}).to(dtype).t());
    bias = register_parameter("bias", torch::randn({19}).to(dtype));
  }

  at::Tensor loss(int step) const {
    const at::Tensor always = (weight - step).square().sum() + 3 * (strided + 5).square().sum();
    return step % 3 == 1 ? always : always + (bias - 4).square().sum();
  }

  at::Tensor weight, strided, bias;
};

// Trains `model` through Mezzo, and an fp64 twin with `Oracle` and LibTorch's own clipping.
template <class Oracle, class Options>
void expect_trajectory(Bowl& model, const OptimizerChoice& optimizer, const Options& options) {
  constexpr int kSteps = 12;
  MixedPrecision amp(model, {.precision = Precision::fp16,
                             .optimizer = optimizer,
                             .max_grad_norm = 100,
                             .schedule = {Decay::linear, 2, kSteps}});
  Bowl twin(at::kDouble);
  const double lr = options.lr();
  Oracle oracle(std::vector{twin.bias}, Options(options).weight_decay(0));
  oracle.add_param_group({{twin.weight, twin.strided}, std::make_unique<Options>(options)});

  for (int i = 0; i < kSteps; ++i) {
    const double rate = lr * (i < 2 ? i / 2.0 : (kSteps - i) / 10.0);
    for (auto& group : oracle.param_groups()) group.options().set_lr(rate);
    oracle.zero_grad();
    twin.loss(i).backward();
    const double norm = torch::nn::utils::clip_grad_norm_(twin.parameters(), 100);
    oracle.step();

    const StepResult step = train_step(amp, [&] { return model.loss(i); });
    EXPECT_NEAR(step.learning_rate, rate, 1e-15);
    EXPECT_THAT(step.grad_norm, testing::Optional(testing::DoubleNear(norm, 1e-6 * norm)));
  }
  // Weights stay under 4, and a step rounds each of them twice, by half an epsilon.
  constexpr double kTolerance = kSteps * 4 * std::numeric_limits<float>::epsilon();
  for (const auto& item : model.named_parameters()) {
    const at::Tensor error = (item.value() - twin.named_parameters()[item.key()]).abs();
    EXPECT_LE(error.max().item<double>(), kTolerance) << item.key();
  }
}

// The parameter is an instruction set, or nothing for the ATen reference.
class Optimizers : public testing::TestWithParam<std::optional<kernels::Isa>> {
 public:
  Optimizers() {
    kernels::force_isa(GetParam());
    if (!GetParam()) reference_.emplace();
  }
  ~Optimizers() override { kernels::force_isa(std::nullopt); }

  void expect_ran(const std::string& update) const {
    std::vector<std::string> expected;
    if (const auto isa = GetParam()) {
      const std::string suffix = '/' + std::string(to_string(*isa));
      expected = {"magnitudes" + suffix, update + suffix};
    }
    EXPECT_THAT(trace_.kernels(), testing::UnorderedElementsAreArray(expected));
  }

 private:
  std::optional<ops::ForceReference> reference_;
  kernels::Trace trace_;
};

std::vector<std::optional<kernels::Isa>> backends() {
  std::vector<std::optional<kernels::Isa>> all(1);
  std::ranges::copy(kernels::supported_isas(), std::back_inserter(all));
  return all;
}

INSTANTIATE_TEST_SUITE_P(Backends, Optimizers, testing::ValuesIn(backends()));

TEST_P(Optimizers, AdamWMatchesLibTorchInFp64) {
  Bowl model(at::kFloat);
  expect_trajectory<torch::optim::AdamW>(
      model, AdamW{.lr = 0.05, .beta1 = 0.8, .beta2 = 0.99, .eps = 0.01, .weight_decay = 0.3},
      torch::optim::AdamWOptions(0.05).betas({0.8, 0.99}).eps(0.01).weight_decay(0.3));
  expect_ran("adamw");
}

TEST_P(Optimizers, SgdMatchesLibTorchInFp64) {
  Bowl model(at::kFloat);
  expect_trajectory<torch::optim::SGD>(model, SGD{.lr = 0.01, .weight_decay = 0.3},
                                       torch::optim::SGDOptions(0.01).weight_decay(0.3));
  expect_ran("sgd");
}

// Recorded by scripts/make_optimizer_fixtures.py.
nlohmann::json optimizer_fixture(const std::string& name) {
  return nlohmann::json::parse(read_file(fixture("optimizers/" + name)));
}

at::Tensor tensor_of(const nlohmann::json& numbers, at::IntArrayRef shape) {
  return torch::tensor(numbers.get<std::vector<float>>()).reshape(shape);
}

// A loss whose gradients are those recorded for `step`, times `size`.
at::Tensor recorded_loss(const torch::nn::Module& model, const nlohmann::json& parameters,
                         size_t step, float size) {
  at::Tensor loss = model.named_parameters()["frozen"].sum();
  for (const nlohmann::json& item : parameters) {
    const at::Tensor weight = model.named_parameters()[item["name"].get<std::string>()];
    const nlohmann::json& gradient = item["gradients"][step];
    if (gradient.is_null()) continue;
    loss = loss + (weight * (tensor_of(gradient, weight.sizes()) * size)).sum();
  }
  return loss;
}

TEST_P(Optimizers, AdafactorMatchesTransformersInFp64AndIgnoresSkippedSteps) {
  const nlohmann::json recorded = optimizer_fixture("adafactor.json");
  for (const nlohmann::json& run : recorded["runs"]) {
    SCOPED_TRACE(run["name"].get<std::string>());
    torch::nn::Module model;
    for (const nlohmann::json& item : recorded["parameters"]) {
      model.register_parameter(
          item["name"].get<std::string>(),
          tensor_of(item["values"], item["shape"].get<std::vector<int64_t>>()));
    }
    const at::Tensor frozen = model.register_parameter("frozen", torch::ones({2, 2}), false);
    const at::Tensor table = model.named_parameters()["table"];
    const std::vector<float> unused_row = values(table[2]);
    const Adafactor adafactor{recorded["lr"].get<double>(), run["weight_decay"].get<double>()};
    MixedPrecision amp(model, {.precision = Precision::fp16,
                               .optimizer = adafactor,
                               .max_grad_norm = run["max_grad_norm"].get<double>()});

    const auto sizes = run["sizes"].get<std::vector<float>>();
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto loss = [&] { return recorded_loss(model, recorded["parameters"], i, sizes[i]); };
      const auto overflowing = [&] { return loss() + (table - table.detach()).sqrt().sum(); };
      if (i % 3 == 0) {
        ASSERT_FALSE(train_step(amp, overflowing).applied);
      }
      ASSERT_TRUE(train_step(amp, loss).applied);
    }

    // Weights stay under 2. Each step rounds them once, by half an epsilon, and so does the
    // fixture.
    const double tolerance = static_cast<double>(sizes.size() + 1) * 0x1p-24;
    for (const auto& [name, expected] : run["weights"].items()) {
      EXPECT_THAT(values(model.named_parameters()[name]),
                  testing::Pointwise(testing::FloatNear(static_cast<float>(tolerance)),
                                     expected.get<std::vector<float>>()))
          << name;
    }
    EXPECT_THAT(values(frozen), testing::Each(1));
    EXPECT_EQ(values(table[2]) == unused_row, adafactor.weight_decay == 0);
  }
  expect_ran("adafactor");
}

TEST(AdafactorLayout, AStridedWeightMovesAsAContiguousOneDoes) {
  const at::Tensor start = torch::arange(24.0f).reshape({4, 3, 2}).permute({2, 1, 0}) / 24;
  Weights strided(start);
  Weights contiguous(start.contiguous());
  ASSERT_FALSE(strided.w.is_contiguous());
  for (Weights* model : {&strided, &contiguous}) {
    MixedPrecision amp(*model, {.optimizer = Adafactor{.lr = 0.1}});
    for (int i = 0; i < 3; ++i) train_step(amp, [&] { return (model->w + 1).square().sum(); });
  }
  EXPECT_TRUE(strided.w.allclose(contiguous.w, 0, 3 * 0x1p-24));
  EXPECT_TRUE(strided.w.lt(start - 0.2).all().item<bool>());
}

TEST_P(Optimizers, AStockOptimizerDrivesTheMastersOnSchedule) {
  Bowl model(at::kFloat);
  const auto options = torch::optim::SGDOptions(0.005).momentum(0.5);
  const auto stock = std::make_shared<torch::optim::SGD>(model.parameters(), options);
  expect_trajectory<torch::optim::SGD>(model, stock, options);
  EXPECT_EQ(stock->param_groups()[0].options().get_lr(), 0.005);
  expect_ran("rescale");
}

TEST_P(Optimizers, AnUpdateBumpsTheWeightsVersion) {
  for (const OptimizerChoice& optimizer :
       std::vector<OptimizerChoice>{AdamW{}, SGD{}, Adafactor{}}) {
    Weights model;
    MixedPrecision amp(model, {.optimizer = optimizer});
    const int64_t version = model.w._version();
    train_step(amp, [&] { return model.loss({1, 1}); });
    EXPECT_GT(model.w._version(), version);
  }
}

TEST(StockOptimizer, MayHoldOnlyTheModulesParameters) {
  Weights model;
  const Weights stranger;
  const auto stock = std::make_shared<torch::optim::SGD>(stranger.parameters(), 0.1);
  EXPECT_THAT([&] { return MixedPrecision(model, {.optimizer = stock}); },
              throws<InputError>("not a parameter of the wrapped module"));
}

TEST(WeightDecay, SparesWhatTrainerSpares) {
  torch::nn::Module model;
  model.register_module("ln", torch::nn::LayerNorm(torch::nn::LayerNormOptions({2})));
  model.register_module("mezzo_ln", LayerNorm(2, 1e-5));
  for (const char* name :
       {"dense", "normal", "LayerNorm", "RMSNorm", "norm", "final_norm", "bias"}) {
    model.register_module(name, std::make_shared<Weights>(torch::ones({2})));
  }
  MixedPrecision amp(model, {.optimizer = AdamW{.lr = 0.5, .weight_decay = 1}});
  train_step(amp, [&] { return 0 * torch::cat(model.parameters()).sum(); });
  std::vector<std::string> decayed;
  for (const auto& item : model.named_parameters()) {
    if (values(item.value())[0] == 0.5f) decayed.push_back(item.key());
  }
  EXPECT_THAT(decayed, ElementsAre("dense.w", "normal.w"));
}

// Registers a parameter of ones under a dotted path.
at::Tensor add_parameter(torch::nn::Module& module, const std::string& path) {
  const size_t dot = path.find('.');
  if (dot == std::string::npos) return module.register_parameter(path, torch::ones({1}));
  const std::string child = path.substr(0, dot);
  if (!module.named_children().contains(child)) {
    module.register_module(child, std::make_shared<torch::nn::Module>());
  }
  return add_parameter(*module.named_children()[child], path.substr(dot + 1));
}

TEST(WeightDecay, EveryOptimizerFollowsTrainerOnEveryFamily) {
  const nlohmann::json families = optimizer_fixture("decay.json");
  for (const OptimizerChoice& optimizer : std::vector<OptimizerChoice>{
           AdamW{.lr = 0.5, .weight_decay = 1}, SGD{0.5, 1}, Adafactor{0.5, 1}}) {
    for (const nlohmann::json& decayed : families) {
      torch::nn::Module model;
      for (const auto& item : decayed.items()) add_parameter(model, item.key());
      MixedPrecision amp(model, {.optimizer = optimizer});
      train_step(amp, [&] { return 0 * torch::cat(model.parameters()).sum(); });
      for (const auto& item : model.named_parameters()) {
        EXPECT_EQ(item.value().item<float>(), decayed[item.key()].get<bool>() ? 0.5f : 1.0f)
            << item.key();
      }
    }
  }
}

TEST(Masters, A16BitModuleGetsFp32MastersThatRegisterSmallUpdates) {
  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16}) {
    Weights model(torch::ones({2}, dtype));
    const at::Tensor table = model.register_buffer("table", torch::ones({2}, dtype));
    const at::Tensor ids = model.register_buffer("ids", torch::arange(2));
    model.loss({-1000, -1000}).backward();
    MixedPrecision amp(
        model,
        {.precision = Precision::fp16, .optimizer = AdamW{.lr = 2e-5}, .max_grad_norm = 1.0});
    EXPECT_EQ(model.w.scalar_type(), at::kFloat);
    EXPECT_EQ(table.scalar_type(), at::kFloat);
    EXPECT_EQ(ids.scalar_type(), at::kLong);
    train_step(amp, [&] { return model.loss({3, 4}); });
    EXPECT_THAT(values(model.w), testing::Each(testing::FloatEq(1 - 2e-5f)));
  }
}

TEST(Masters, GradientsFromElsewhereDoNotLeakIn) {
  Weights model;
  MixedPrecision amp(model, kDescent);
  model.loss({1e6, 1e6}).backward();
  train_step(amp, [&] { return model.loss({1, 2}); });
  EXPECT_THAT(values(model.w), ElementsAre(-1, -2));
}

TEST(Masters, TiedFrozenAndUnusedParameters) {
  Weights model(torch::ones({2}));
  const at::Tensor tied = model.register_parameter("tied", model.w);
  const at::Tensor frozen = model.register_parameter("frozen", torch::ones({2}), false);
  const at::Tensor unused = model.register_parameter("unused", torch::ones({2}));
  MixedPrecision amp(model, {.precision = Precision::fp16, .optimizer = SGD{1, 0.5}});
  const StepResult step =
      train_step(amp, [&] { return model.loss({1, 2}) + (2 * tied * frozen).sum(); });
  EXPECT_THAT(step.grad_norm, testing::Optional(5));
  EXPECT_THAT(values(model.w), ElementsAre(0.5 - 3, 0.5 - 4));
  EXPECT_THAT(values(frozen), ElementsAre(1, 1));
  EXPECT_THAT(values(unused), ElementsAre(1, 1));
}

TEST(Masters, AnEmbeddingRowThatNoBatchUsesIsUnchanged) {
  for (const bool sparse : {false, true}) {
    torch::nn::Embedding table(torch::nn::EmbeddingOptions(3, 4).sparse(sparse));
    const at::Tensor before = table->weight.detach().clone();
    MixedPrecision amp(*table, {.precision = Precision::fp16, .optimizer = AdamW{.lr = 0.125}});
    for (int i = 0; i < 4; ++i) {
      amp.backward([&] { return table(torch::tensor({0, 0})).sum(); });
      train_step(amp, [&] { return table(torch::tensor({2})).sum(); });
    }
    EXPECT_EQ(values(table->weight[1]), values(before[1]));
    EXPECT_TRUE(table->weight[0].allclose(before[0] - 0.5, 0, 1e-5));
    EXPECT_TRUE(table->weight[2].allclose(before[2] - 0.5, 0, 1e-5));
  }
}

TEST(Masters, GradientsThatAutogradAliasesAreCountedOnce) {
  Weights model;
  const at::Tensor other = model.register_parameter("other", torch::zeros({2}));
  MixedPrecision amp(model, kDescent);
  const auto forward = [&] {
    return ((model.w.view({1, 2}) + other.view({1, 2})) * torch::tensor({1.0f, 2.0f})).sum();
  };
  amp.backward(forward);
  train_step(amp, forward);
  EXPECT_THAT(values(model.w), ElementsAre(-1, -2));
  EXPECT_THAT(values(other), ElementsAre(-1, -2));
}

void load_archive(Weights& model, const at::Tensor& loaded) {
  std::stringstream stream;
  torch::serialize::OutputArchive output;
  Weights(loaded).save(output);
  output.save_to(stream);
  torch::serialize::InputArchive input;
  input.load_from(stream);
  model.to(loaded.scalar_type());  // LibTorch reads an archive's bytes as the module's dtype.
  model.load(input);
}

TEST(Masters, WeightsLoadedAfterWrappingAreTheOnesThatTrain) {
  const std::vector<std::function<void(Weights&, const at::Tensor&)>> loaders = {
      [](Weights& model, const at::Tensor& loaded) { model.w.detach().copy_(loaded); },
      [](Weights& model, const at::Tensor& loaded) { model.w.data().copy_(loaded); },
      [](Weights& model, const at::Tensor& loaded) { model.w.set_data(loaded); },
      load_archive,
  };
  const LogCapture quiet;
  for (const auto& load : loaders) {
    for (const at::ScalarType dtype : {at::kFloat, at::kHalf}) {
      Weights model;
      MixedPrecisionOptions options = kDescent;
      options.schedule.warmup_steps = 1;
      MixedPrecision amp(model, options);
      load(model, torch::tensor({5.0f, 7.0f}).to(dtype));
      EXPECT_EQ(train_step(amp, [&] { return model.loss({1, 1}); }).learning_rate, 0);
      EXPECT_THAT(values(model.w), ElementsAre(5, 7));
      train_step(amp, [&] { return model.loss({1, 0x1p-20}); });
      EXPECT_THAT(values(model.w), ElementsAre(4, 7 - 0x1p-20));
    }
  }
}

TEST(Masters, AModuleMovedToAnotherDtypeReturnsToFp32WithAWarning) {
  for (const at::ScalarType dtype : {at::kBFloat16, at::kDouble}) {
    Weights model(torch::ones({2}));
    MixedPrecision amp(model, kDescent);
    const LogCapture log;
    amp.backward([&] { return model.loss({1, 0x1p-20}); });
    model.to(dtype);
    train_step(amp, [&] { return model.loss({1, 0x1p-20}); });
    EXPECT_THAT(values(model.w), ElementsAre(0, 1 - 0x1p-20));
    EXPECT_THAT(log.text(), HasSubstr("'w' was given another dtype"));
  }
}

TEST(Masters, ChangesToTheSetOfParametersAreErrors) {
  using Module = torch::nn::Module;
  const std::vector<std::pair<std::function<void(Module&)>, std::string>> changes = {
      {[](Module& m) { m.register_parameter("new", torch::ones({2})); }, "'new' was added"},
      {[](Module& m) { m.replace_module("b", std::make_shared<Weights>()); }, "'b.w' was added or"},
      {[](Module& m) { m.unregister_module("b"); }, "'b.w' was removed"},
      {[](Module& m) { m.parameters()[1].set_data(torch::ones({3})); }, "'b.w' was reshaped"},
      {[](Module& m) { m.parameters()[1].set_data(m.parameters()[0]); }, "same memory"},
  };
  for (const auto& [change, message] : changes) {
    Weights model;
    model.register_module("b", std::make_shared<Weights>());
    MixedPrecision amp(model);
    change(model);
    EXPECT_THAT([&] { amp.backward([&] { return model.w.sum(); }); }, throws<InputError>(message));
  }
}

TEST(Masters, AWeightAssignedBehindTheModulesBackIsReported) {
  torch::nn::Linear layer(3, 1);
  MixedPrecision amp(*layer, {.precision = Precision::fp32});
  const LogCapture log;
  const auto forward = [&] { return layer(torch::ones({3})); };
  train_step(amp, forward);
  EXPECT_EQ(log.text(), "");
  layer->weight = torch::ones({1, 3}, torch::requires_grad());
  train_step(amp, forward);
  EXPECT_THAT(log.text(), testing::AllOf(HasSubstr("[1, 3]"), HasSubstr("not trained")));
}

TEST(Masters, ATensorThatIsNoMasterGetsAnUnscaledGradient) {
  Weights model;
  MixedPrecision amp(model, {.precision = Precision::fp16});
  const LogCapture log;
  const at::Tensor input = torch::ones({2}, torch::requires_grad());
  for (int step = 0; step < 2; ++step) {
    train_step(amp, [&] { return model.w.sum() + 3 * input.sum(); });
  }
  EXPECT_TRUE(input.grad().equal(torch::full({2}, 6.0)));
}

}  // namespace
}  // namespace mezzo::test

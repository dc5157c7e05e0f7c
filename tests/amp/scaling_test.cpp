// The loss scale, clipping, accumulation, skipped steps, and when to give up.

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "amp/modules.h"
#include "mezzo/amp/clipping.h"
#include "mezzo/amp/loss_scaler.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/amp/mixed_precision.h"
#include "ops/backend.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Optional;

// A weight that starts at zero ends as minus the gradient that the optimizer saw.
MixedPrecisionOptions plain_descent(LossScalerOptions scaler = {}, double max_grad_norm = 0) {
  return {.precision = Precision::fp16,
          .optimizer = SGD{.lr = 1},
          .max_grad_norm = max_grad_norm,
          .loss_scaler = scaler};
}

// PyTorch's clipping adds 1e-6 to the norm.
auto near(float value) {
  return FloatNear(value, 1e-6f);
}

TEST(LossScaler, DoublesAfter2000CleanStepsInARowAndHalvesOnOverflow) {
  LossScaler scaler;
  EXPECT_EQ(scaler.scale(), 65536);
  scaler.record_clean_step();
  scaler.record_overflow("w");
  for (int i = 0; i < 1999; ++i) scaler.record_clean_step();
  EXPECT_EQ(scaler.scale(), 32768);
  scaler.record_clean_step();
  EXPECT_EQ(scaler.scale(), 65536);
}

TEST(LossScaler, HysteresisForgivesOverflowsAgainAfterGrowth) {
  LossScaler scaler({.initial_scale = 8, .growth_interval = 2, .hysteresis = 2});
  std::vector<double> scales;
  for (const bool overflow : {true, false, true, true, false, false, true}) {
    overflow ? scaler.record_overflow("w") : scaler.record_clean_step();
    scales.push_back(scaler.scale());
  }
  EXPECT_THAT(scales, ElementsAre(8, 8, 4, 2, 2, 4, 4));
}

TEST(LossScaler, AStaticScaleNeverMoves) {
  LossScaler scaler({.initial_scale = 1e9, .dynamic = false, .growth_interval = 1});
  scaler.record_clean_step();
  scaler.record_overflow("w");
  scaler.record_overflow("w");
  EXPECT_EQ(scaler.scale(), 1e9);
}

// Factors and bounds are powers of two, so that every scale is exact.
LossScalerOptions random_scaler_options(std::mt19937& generator) {
  const auto up_to = [&](unsigned most) { return static_cast<int>(generator() % (most + 1)); };
  return {.initial_scale = std::ldexp(1.0, up_to(8) - 4),
          .growth_interval = 1 + up_to(6),
          .growth_factor = std::ldexp(1.0, 1 + up_to(2)),
          .backoff_factor = std::ldexp(1.0, -1 - up_to(2)),
          .hysteresis = 1 + up_to(2),
          .min_scale = std::ldexp(1.0, -4 - up_to(12)),
          .max_scale = std::ldexp(1.0, 4 + up_to(12))};
}

// The factor that the last step of `history` calls for: '.' is a clean step and 'x' an overflow.
double factor_after(const std::string& history, const LossScalerOptions& options) {
  if (history.back() == '.') {
    const size_t clean_run = history.size() - (history.rfind('x') + 1);
    return clean_run % options.growth_interval == 0 ? options.growth_factor : 1;
  }
  const size_t interval = history.rfind(std::string(options.growth_interval, '.'));
  const std::string since = history.substr(interval == std::string::npos ? 0 : interval);
  return std::ranges::count(since, 'x') >= options.hysteresis ? options.backoff_factor : 1;
}

TEST(LossScaler, FollowsItsRulesOnRandomHistories) {
  int runs_to_the_floor = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 generator(seed);
    const LossScalerOptions options = random_scaler_options(generator);
    LossScaler scaler(options);
    std::string history;
    while (history.size() < 200) {
      const double before = scaler.scale();
      const bool overflow = generator() % 100 < seed / 2;
      if (overflow && before == options.min_scale) {
        EXPECT_THROW(scaler.record_overflow("w"), NumericalError);
        ++runs_to_the_floor;
        break;
      }
      overflow ? scaler.record_overflow("w") : scaler.record_clean_step();
      history += overflow ? 'x' : '.';
      ASSERT_EQ(scaler.scale(), std::clamp(before * factor_after(history, options),
                                           options.min_scale, options.max_scale))
          << "seed " << seed << ": " << history;
    }
  }
  EXPECT_THAT(runs_to_the_floor, testing::AllOf(testing::Gt(0), testing::Lt(100)));
}

TEST(LossScaler, SettlesJustBelowAnyScaleThatOverflows) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 generator(seed);
    const LossScalerOptions options = random_scaler_options(generator);
    const double highest_safe = std::exp2(std::uniform_real_distribution(-4.0, 4.0)(generator));
    LossScaler scaler(options);
    for (int step = 0; step < 200; ++step) {
      scaler.scale() > highest_safe ? scaler.record_overflow("w") : scaler.record_clean_step();
      if (step < 100) continue;
      ASSERT_GT(scaler.scale(), highest_safe * options.backoff_factor) << "seed " << seed;
      ASSERT_LE(scaler.scale(), highest_safe * options.growth_factor) << "seed " << seed;
    }
  }
}

TEST(Scaling, ZeroGradientsStopTheScaleAtItsCeiling) {
  Weights model;
  MixedPrecision amp(model, plain_descent({.growth_interval = 1}));
  for (int i = 0; i < 200; ++i) train_step(amp, [&] { return model.loss({0, 0}); });
  EXPECT_EQ(amp.loss_scale(), 0x1p24);
  EXPECT_EQ(amp.applied_steps(), 200);
}

TEST(Scaling, Bf16AndFp32KeepScaleOneAndStillCheck) {
  for (const Precision precision : {Precision::bf16, Precision::fp32}) {
    Weights model;
    MixedPrecision amp(model, {.precision = precision, .loss_scaler = {.growth_interval = 1}});
    EXPECT_EQ(train_step(amp, [&] { return model.overflowing_loss(); }).overflow_in, "w");
    EXPECT_EQ(amp.loss_scale(), 1);
    EXPECT_TRUE(train_step(amp, [&] { return model.loss({1, 1}); }).applied);
    EXPECT_EQ(amp.loss_scale(), 1);
  }
}

TEST(Scaling, SkippedStepsLeaveWeightsMomentsAndScheduleAlone) {
  const MixedPrecisionOptions options{.precision = Precision::fp16,
                                      .optimizer = AdamW{.lr = 0.1, .weight_decay = 0.1},
                                      .schedule = {Decay::linear, 2, 10}};
  Weights model(torch::ones({2}));
  Weights clean_model(torch::ones({2}));
  MixedPrecision amp(model, options);
  MixedPrecision clean(clean_model, options);
  for (int i = 0; i < 10; ++i) {
    const std::vector<float> gradient = {static_cast<float>(i), -0.3f};
    if (i == 0 || i == 4 || i == 5) {
      const StepResult step = train_step(amp, [&] { return model.overflowing_loss(); });
      EXPECT_FALSE(step.applied);
      EXPECT_EQ(step.skip_reason, SkipReason::overflow);
      EXPECT_EQ(step.grad_norm, std::nullopt);
    } else {
      EXPECT_EQ(train_step(amp, [&] { return model.loss(gradient); }).learning_rate,
                train_step(clean, [&] { return clean_model.loss(gradient); }).learning_rate);
    }
    EXPECT_EQ(values(model.w), values(clean_model.w)) << "step " << i;
  }
  EXPECT_EQ(amp.applied_steps(), 7);
  EXPECT_EQ(amp.skipped_steps(), 3);
  EXPECT_EQ(amp.loss_scale(), 8192);
}

void expect_clipped_to_one(float size, double scale) {
  Weights model;
  MixedPrecision amp(model, plain_descent({.initial_scale = scale}, 1));
  const StepResult step = train_step(amp, [&] { return model.loss({3 * size, 4 * size}); });
  EXPECT_THAT(step.grad_norm, Optional(testing::DoubleNear(5.0 * size, 1e-6 * size)));
  EXPECT_EQ(step.loss_scale, scale);
  EXPECT_THAT(values(model.w), ElementsAre(near(-0.6f), near(-0.8f)));
}

TEST(Clipping, ComesAfterUnscalingAndNoSquareOverflows) {
  for (const float size : {1.0f, 60.0f, 2e24f}) {
    expect_clipped_to_one(size, 1024);
    const ops::ForceReference reference;
    expect_clipped_to_one(size, 1024);
  }
}

TEST(Clipping, LeavesASmallGradientAlone) {
  Weights model;
  MixedPrecision amp(model, plain_descent({}, 6));
  train_step(amp, [&] { return model.loss({3, 4}); });
  EXPECT_THAT(values(model.w), ElementsAre(-3, -4));
}

TEST(Clipping, WorksAloneAcrossParameters) {
  Weights model(torch::zeros({1}));
  const at::Tensor other = model.register_parameter("other", torch::zeros({1}));
  const MasterWeights masters(model);
  ((model.loss({3}) + 4 * other) * 1024).backward();
  EXPECT_THAT(clip_grad_norm(masters, 1, 1024).norm, Optional(5));
  EXPECT_THAT(values(model.w.grad()), ElementsAre(near(0.6f)));
  EXPECT_THAT(values(other.grad()), ElementsAre(near(0.8f)));
}

TEST(Clipping, JudgesFinitenessAfterUnscaling) {
  Weights model;
  const MasterWeights masters(model);
  model.loss({1e38f, 1}).backward();
  const GradientCheck check = clip_grad_norm(masters, 1, 1.0 / 16);
  EXPECT_EQ(check.overflow_in, "w");
  EXPECT_EQ(check.norm, std::nullopt);
  EXPECT_THAT(values(model.w.grad()), ElementsAre(1e38f, 1));
  const ops::ForceReference reference;
  EXPECT_EQ(clip_grad_norm(masters, 1, 1.0 / 16).overflow_in, "w");
}

TEST(Clipping, RefusesAnFp16Gradient) {
  Weights model;
  const MasterWeights masters(model);
  model.to(at::kHalf);
  model.loss({1, 1}).backward();
  EXPECT_THAT([&] { return clip_grad_norm(masters, 1, 1024); }, throws<InputError>("'w'", "fp32"));
}

TEST(Scaling, AGradientThatOnlyFitsWhileScaledIsAnOverflow) {
  Weights model;
  MixedPrecision amp(model, plain_descent({.initial_scale = 1.0 / 16}));
  const StepResult step = train_step(amp, [&] { return model.loss({1e38f, 0}) * 16; });
  EXPECT_EQ(step.overflow_in, "w");
  EXPECT_EQ(amp.loss_scale(), 1.0 / 32);
}

TEST(Accumulation, WeighsMicroBatchesByTheirCounts) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  const auto one_token = [&] { return Loss{model.loss({10, 0}) + 4, 1}; };
  const auto nine_tokens = [&] { return Loss{9 * (model.loss({0, 10}) + 1), 9}; };
  const auto no_tokens = [&] { return Loss{model.loss({1, 1}) * NAN, 0}; };
  for (const bool one_first : {true, false}) {
    model.w.data().zero_();
    amp.backward(no_tokens);
    if (one_first) amp.backward(one_token);
    amp.backward(nine_tokens);
    if (!one_first) amp.backward(one_token);
    EXPECT_THAT(amp.step().loss, Optional(testing::DoubleEq(1.3)));
    EXPECT_THAT(values(model.w), ElementsAre(testing::FloatEq(-1), testing::FloatEq(-9)));
  }
}

TEST(Accumulation, Fp16GradientsAreTheSizeOfAMeans) {
  Weights model;
  MixedPrecision amp(model, plain_descent({.initial_scale = 1024}));
  const auto sum = [&] { return Loss{4096 * model.w.to(at::kHalf).to(at::kFloat).sum(), 4096}; };
  EXPECT_TRUE(train_step(amp, sum).applied);
  EXPECT_THAT(values(model.w), ElementsAre(-1, -1));
}

TEST(Accumulation, OneOverflowAmongFourIsOneSkipAndOneBackOff) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  for (int i = 0; i < 4; ++i) {
    amp.backward([&] { return i == 1 ? model.overflowing_loss() : model.loss({1, 1}); });
  }
  EXPECT_EQ(amp.step().skip_reason, SkipReason::overflow);
  EXPECT_EQ(amp.skipped_steps(), 1);
  EXPECT_EQ(amp.loss_scale(), 32768);
  EXPECT_FALSE(model.w.grad().defined());
  train_step(amp, [&] { return model.loss({1, 2}); });
  EXPECT_THAT(values(model.w), ElementsAre(-1, -2));
}

TEST(Accumulation, AStepWithoutLabelsChangesNothing) {
  Weights model(torch::ones({2}));
  MixedPrecision amp(model, {.precision = Precision::fp16, .optimizer = AdamW{.weight_decay = 1}});
  const StepResult step = train_step(amp, [&] { return Loss{model.loss({1, 1}) * NAN, 0}; });
  EXPECT_EQ(step.skip_reason, SkipReason::no_labels);
  EXPECT_EQ(step.loss, std::nullopt);
  EXPECT_EQ(amp.loss_scale(), 65536);
  EXPECT_THAT(values(model.w), ElementsAre(1, 1));
  EXPECT_THAT([&] { amp.finish(); }, throws<NumericalError>("no step applied", "label"));
}

TEST(Accumulation, SurvivesAForwardPassThatThrows) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  amp.backward([&] { return model.loss({1, 2}); });
  EXPECT_THROW(amp.backward([]() -> Loss { throw std::range_error("bad batch"); }),
               std::range_error);
  amp.step();
  EXPECT_THAT(values(model.w), ElementsAre(-1, -2));
}

// Expects `count - 1` skipped steps and then an error that matches.
template <class Forward, class Matcher>
void expect_to_give_up_at(int count, MixedPrecision& amp, const Forward& forward,
                          const Matcher& error) {
  for (int i = 1; i < count; ++i) ASSERT_FALSE(train_step(amp, forward).applied);
  EXPECT_THAT([&] { train_step(amp, forward); }, error);
}

TEST(GivingUp, AfterEightNonFiniteLossesInARowWithTheScaleUnchanged) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  const auto bad = [&] { return model.loss({1, 1}) + NAN; };
  for (int i = 0; i < 7; ++i) {
    const StepResult step = train_step(amp, bad);
    EXPECT_EQ(step.skip_reason, SkipReason::non_finite_loss);
    EXPECT_EQ(step.loss, std::nullopt);
  }
  EXPECT_TRUE(train_step(amp, [&] { return model.loss({1, 1}) + 1e30; }).applied);
  expect_to_give_up_at(8, amp, bad, throws<NumericalError>("8 steps", "after the last one"));
  EXPECT_EQ(amp.loss_scale(), 65536);
  EXPECT_THAT(values(model.w), ElementsAre(-1, -1));
}

TEST(GivingUp, NamesANonFiniteParameter) {
  Weights model(torch::tensor({1.0f, NAN}));
  MixedPrecision amp(model, plain_descent());
  const auto forward = [&] { return model.loss({1, 1}); };
  expect_to_give_up_at(8, amp, forward, throws<NumericalError>("Parameter 'w'"));
}

TEST(GivingUp, OnAnOverflowAtTheFloor) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  const auto forward = [&] { return model.overflowing_loss(); };
  expect_to_give_up_at(33, amp, forward, throws<NumericalError>("'w'", "lowest loss scale"));
  EXPECT_EQ(amp.loss_scale(), 0x1p-16);
}

TEST(GivingUp, After64SkipsForAnyCause) {
  Weights model;
  MixedPrecision amp(model, plain_descent({.dynamic = false}));
  int calls = 0;
  const auto forward = [&] { return Loss{model.overflowing_loss(), ++calls % 2}; };
  expect_to_give_up_at(64, amp, forward, throws<NumericalError>("64 steps", "'w'", "dynamic"));
}

TEST(GivingUp, WhenARunEndsWithNoAppliedStep) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  EXPECT_THROW(amp.finish(), NumericalError);
  train_step(amp, [&] { return model.overflowing_loss(); });
  EXPECT_THAT([&] { amp.finish(); }, throws<NumericalError>("no step applied", "'w'"));
  train_step(amp, [&] { return model.loss({1, 1}); });
  EXPECT_NO_THROW(amp.finish());
}

TEST(GivingUp, WhenARunEndsDiverged) {
  Weights model;
  MixedPrecision amp(model, plain_descent());
  const auto diverged = [&] { return model.w.sum() * NAN; };
  train_step(amp, [&] { return model.loss({1, 1}); });
  train_step(amp, diverged);
  EXPECT_NO_THROW(amp.finish());
  train_step(amp, diverged);
  EXPECT_THAT([&] { amp.finish(); }, throws<NumericalError>("the last 2 steps"));

  train_step(amp, [&] { return model.loss({1, 1}); });
  model.w.detach().fill_(INFINITY);
  EXPECT_THAT([&] { amp.finish(); }, throws<NumericalError>("'w' is not finite"));
}

TEST(Misuse, BadOptionsAreNamed) {
  const std::vector<std::pair<MixedPrecisionOptions, std::string>> cases = {
      {{.optimizer = AdamW{.lr = -1}}, "learning rate"},
      {{.optimizer = AdamW{.beta2 = 1}}, "beta2"},
      {{.optimizer = AdamW{.eps = 0}}, "eps"},
      {{.optimizer = SGD{.weight_decay = NAN}}, "weight_decay"},
      {{.optimizer = Adafactor{.lr = NAN}}, "learning rate"},
      {{.optimizer = Adafactor{.weight_decay = -1}}, "weight_decay"},
      {{.optimizer = nullptr}, "null"},
      {{.max_grad_norm = NAN}, "max_grad_norm"},
      {{.schedule = {.decay = Decay::linear}}, "total_steps"},
      {{.schedule = {.warmup_steps = -1}}, "warmup_steps"},
      {plain_descent({.initial_scale = 0, .dynamic = false}), "loss scale"},
      {plain_descent({.initial_scale = 0x1p25}), "max_scale"},
      {plain_descent({.backoff_factor = 1}), "backoff_factor"},
  };
  for (const auto& bad : cases) {
    Weights model;
    EXPECT_THAT([&] { return MixedPrecision(model, bad.first); }, throws<InputError>(bad.second));
  }
}

TEST(Misuse, BadLossesAndCallsAreExplained) {
  Weights model;
  const Weights stranger;
  const LogCapture quiet;
  MixedPrecision amp(model);
  const auto step_on = [&](const Loss& loss) {
    return [&amp, loss] { train_step(amp, [&] { return loss; }); };
  };
  EXPECT_THAT([&] { amp.step(); }, throws<InputError>("backward()"));
  EXPECT_THAT(step_on({model.w * 2}), throws<InputError>("one floating-point element", "[2]"));
  EXPECT_THAT(step_on({}), throws<InputError>("no tensor"));
  EXPECT_THAT(step_on({model.w.sum().detach()}), throws<InputError>("no gradient"));
  EXPECT_THAT(step_on({model.w.sum(), -1}), throws<InputError>("count"));
  EXPECT_THAT(step_on({stranger.w.sum()}), throws<InputError>("wrapped module"));
}

}  // namespace
}  // namespace mezzo::test

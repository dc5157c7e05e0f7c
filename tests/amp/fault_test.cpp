// What a run that is not finite says about it, and that finding out leaves no trace.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "amp/faults/fault_finder.h"
#include "amp/modules.h"
#include "core/layer_watch.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/autocast.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/linear.h"
#include "ops/backend.h"
#include "ops/dropout.h"
#include "ops/feed_forward.h"
#include "ops/linear.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const MixedPrecisionOptions kPlainFp16{.precision = Precision::fp16, .range_scaling = false};
const MixedPrecisionOptions kScaledFp16{.precision = Precision::fp16};

// The error that ends a run of one step; empty if the step was applied.
std::string failure_of(torch::nn::Module& model, const MixedPrecisionOptions& options,
                       const std::function<at::Tensor()>& forward) {
  const LogCapture quiet;
  MixedPrecisionOptions unscaled = options;
  unscaled.loss_scaler.initial_scale = 1;
  MixedPrecision amp(model, unscaled);
  train_step(amp, forward);
  try {
    amp.finish();
  } catch (const NumericalError& error) {
    return error.what();
  }
  return "";
}

template <class... Parts>
auto says(const Parts&... parts) {
  return testing::AllOf(HasSubstr(parts)...);
}

// Three layers of width 2 without biases. Each multiplies a constant input by twice its weight.
template <class Layer>
struct Chain : torch::nn::Module {
  Chain(float first_weight, float middle_weight, float last_weight)
      : first(add("first", first_weight)),
        middle(add("middle", middle_weight)),
        last(add("last", last_weight)) {}

  Layer add(const std::string& name, float weight) {
    Layer layer(torch::nn::LinearOptions(2, 2).bias(false));
    layer->weight.data().fill_(weight);
    return register_module(name, layer);
  }

  at::Tensor loss(float input = 1) {
    return last(middle(first(torch::full({1, 2}, input)))).mean();
  }

  std::string failure(const MixedPrecisionOptions& options, float input = 1) {
    return failure_of(*this, options, [&] { return loss(input); });
  }

  Layer first, middle, last;
};

using OwnChain = Chain<Linear>;
using StockChain = Chain<torch::nn::Linear>;

// The parameter tells whether the ATen reference runs in place of the kernels.
class Fault : public testing::TestWithParam<bool> {
 public:
  Fault() {
    if (GetParam()) reference_.emplace();
  }

 private:
  std::optional<ops::ForceReference> reference_;
};

INSTANTIATE_TEST_SUITE_P(Backends, Fault, testing::Bool());

TEST_P(Fault, ARoundedInputIsNamedAndMeasured) {
  EXPECT_THAT(
      OwnChain(1000, 65, 1).failure(kPlainFp16),
      testing::EndsWith("the loss is not finite, which no loss scale can cure. The input of "
                        "layer 'last' reaches 2.6e+05 in fp32, and fp16 ends at 65504. Turn "
                        "range scaling on (range_scaling=true), or use bf16"));
  EXPECT_EQ(OwnChain(1000, 65, 1).failure(kScaledFp16), "");
  EXPECT_EQ(OwnChain(1000, 65, 1).failure({.precision = Precision::bf16}), "");
}

TEST_P(Fault, AWeightIsNamedAndMeasured) {
  EXPECT_THAT(OwnChain(1e-3f, 3e5f, 1).failure(kPlainFp16),
              says("The weight of layer 'middle' reaches 3.0e+05", "range_scaling=true"));
  EXPECT_EQ(OwnChain(1e-3f, 3e5f, 1).failure(kScaledFp16), "");
}

TEST_P(Fault, ABiasDoesNotTakeTheBlameForItsWeight) {
  torch::nn::Module model;
  Linear dense = model.register_module("dense", Linear(2, 2));
  dense->weight.data().fill_(3e5);
  EXPECT_THAT(failure_of(model, kPlainFp16, [&] { return dense(torch::ones({1, 2})).sum(); }),
              says("The weight of layer 'dense' reaches 3.0e+05", "range_scaling=true"));
}

TEST_P(Fault, AQueryKeyOrValueIsBlamedOnItsProjection) {
  for (const std::string name : {"q", "k", "v"}) {
    torch::nn::Module model;
    Attention attention = model.register_module(
        "attention", Attention(AttentionOptions{.width = 4, .heads = 2, .names = {"q", "k", "v"}}));
    Linear out = model.register_module("o", Linear(4, 4));
    model.named_parameters()["attention." + name + ".weight"].data().fill_(1000);
    const auto forward = [&] {
      return out(attention(torch::full({3, 4}, 100.0f), Packing::uniform(1, 3))).mean();
    };
    EXPECT_THAT(failure_of(model, kPlainFp16, forward),
                says("The output of layer 'attention." + name + "' reaches 4.0e+05 in fp32",
                     "range_scaling=true"));
  }
}

TEST_P(Fault, ALayerThatRunsTwiceIsMeasuredAtTheCallThatFailed) {
  OwnChain model(50, 1, 1);
  const auto forward = [&] {
    at::Tensor x = torch::full({1, 2}, 7.0f);
    for (int i = 0; i < 5; ++i) x = model.first(x);
    return x.sum();
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, forward),
              says("input of layer 'first' reaches 7.0e+04"));
}

TEST_P(Fault, AViewOfAParameterThatIsNotCalledWeightIsNamed) {
  torch::nn::Module model;
  const auto attention = model.register_module("attention", std::make_shared<torch::nn::Module>());
  const at::Tensor kernel = attention->register_parameter("r_kernel", torch::ones({4, 2, 3}));
  const auto forward = [&] {
    return ops::linear(torch::full({1, 6}, 1e5f), {{kernel.flatten(1).slice(0, 2), {}}})[0].sum();
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, forward),
              says("input of layer 'attention.r_kernel' reaches 1.0e+05"));
}

TEST_P(Fault, ATiedProjectionIsToldFromItsTable) {
  torch::nn::Module model;
  const Embedding table = model.register_module("shared", Embedding(3, 2));
  const at::Tensor weight = table->parameters()[0];
  weight.data().fill_(200);
  const auto forward = [&] {
    return ops::linear(table->forward(torch::tensor({1})) * 1000, {{weight, {}}})[0].sum();
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, forward),
              says("input of the projection that is tied to layer 'shared' reaches 2.0e+05"));
  for (const std::string name : {"lm_head", "twin"}) {
    model.register_module(name, std::make_shared<torch::nn::Module>())
        ->register_parameter("weight", weight);
    EXPECT_THAT(failure_of(model, kPlainFp16, forward),
                says(name == "twin" ? "layer 'lm_head' (or 'twin', with the same weight) reaches"
                                    : "input of layer 'lm_head' reaches 2.0e+05"));
  }
}

TEST_P(Fault, NoPrecisionIsAdvisedIfFp32FailsToo) {
  const auto no_precision = testing::AllOf(Not(HasSubstr("bf16")), Not(HasSubstr("range")));
  // In plain fp16 the first weight overflows before the cause is reached.
  EXPECT_THAT(OwnChain(1e20f, 1e20f, 1).failure(kPlainFp16),
              testing::AllOf(says("fp32 too", "output of layer 'middle'", "input reaches 2.0e+20",
                                  "weight 1.0e+20", "lower learning rate"),
                             no_precision));
  EXPECT_THAT(OwnChain(1, 1, 1).failure(kScaledFp16, NAN),
              testing::AllOf(says("fp32 too", "input of layer 'first'"), no_precision));
  EXPECT_THAT(OwnChain(1, 1, 1).failure({.precision = Precision::fp32}, NAN),
              testing::AllOf(says("input of layer 'first'"), Not(HasSubstr("fp32"))));
}

TEST(StockFault, WeightAndInputAreToldApart) {
  EXPECT_THAT(StockChain(1000, 65, 1).failure(kPlainFp16),
              says("The input of layer 'last' reaches 2.6e+05 in fp32", "range scaling on"));
  EXPECT_THAT(StockChain(1e-3f, 3e5f, 1).failure(kPlainFp16),
              says("The weight of layer 'middle' reaches 3.0e+05", "range scaling on"));
  EXPECT_EQ(StockChain(1000, 65, 1).failure(kScaledFp16), "");
  EXPECT_EQ(StockChain(1e-3f, 3e5f, 1).failure(kScaledFp16, 1e5f), "");
  EXPECT_THAT(StockChain(1, 1, 1).failure({.precision = Precision::bf16}, NAN),
              says("input of layer 'first'", "Check the inputs"));
}

TEST(StockFault, AnOperationBetweenOrAfterLayersIsNotCalledAnOverflowOfTheirs) {
  OwnChain model(500, 1, 1);
  const auto gram = [&] {  // 1e6 in the middle, 2 at the end.
    const at::Tensor x = model.first(torch::ones({2, 2}));
    return (x * 1e3).mm(x) / 1e9;
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, [&] { return model.middle(gram()).sum(); }),
              says("input of layer 'middle'", "only 2.0e+00 in fp32", "range scaling on"));
  EXPECT_THAT(failure_of(model, kPlainFp16, [&] { return gram().sum(); }),
              says("after the last one", "range scaling on"));
}

TEST(StockFault, AMasksInfinityIsNoFault) {
  OwnChain model(1000, 65, 1);
  const at::Tensor bias = model.register_parameter("score_bias", torch::zeros({2}));
  const auto forward = [&] {
    const at::Tensor shares = (torch::tensor({0.0f, -INFINITY}) + bias).softmax(0);
    return shares[0] * model.loss();
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, forward), says("input of layer 'last'"));
}

TEST(Replay, FindsTheOneBadMicroBatchOfAStep) {
  OwnChain model(1, 1, 1);
  MixedPrecision amp(model, kPlainFp16);
  std::vector<float> inputs_seen;
  for (const float input : {1.0f, 4e4f, 2.0f, 1e6f}) {
    amp.backward([&] { return model.loss(inputs_seen.emplace_back(input)); });
  }
  amp.step();
  EXPECT_THAT([&] { amp.finish(); }, throws<NumericalError>("layer 'middle' reaches 8.0e+04"));
  EXPECT_THAT(inputs_seen, testing::ElementsAre(1, 4e4, 4e4, 4e4, 2, 1e6));
}

TEST(Replay, IsRare) {
  Weights model;
  MixedPrecision amp(model, kScaledFp16);
  std::vector<int> calls;
  for (const char step : std::string("..x.xxxx.")) {
    calls.push_back(0);
    train_step(amp, [&] {
      ++calls.back();
      EXPECT_EQ(LayerWatch::active(), calls.back() > 1);
      return model.loss({1, 1}) + (step == 'x' ? NAN : 0);
    });
  }
  EXPECT_THAT(calls, testing::ElementsAre(1, 1, 1, 1, 1, 3, 1, 1, 1));
}

TEST(Replay, ExplainsALoneNonFiniteLossThatIsThe64thSkip) {
  OwnChain model(1, 1, 1);
  MixedPrecisionOptions options = kPlainFp16;
  options.loss_scaler.initial_scale = 1;
  MixedPrecision amp(model, options);
  ASSERT_TRUE(train_step(amp, [&] { return model.loss(); }).applied);
  for (int i = 0; i < 63; ++i) train_step(amp, [] { return Loss{{}, 0}; });
  EXPECT_THAT([&] { train_step(amp, [&] { return model.loss(1e5f); }); },
              throws<NumericalError>("64 steps", "input of layer 'first'"));
}

// Draws both kinds of dropout and moves a batch norm's statistics.
struct Noisy : torch::nn::Module {
  at::Tensor loss(float size) {
    const at::Tensor x = norm(torch::arange(64.0f).reshape({8, 8}));
    masks.push_back(ops::dropout(torch::dropout(torch::ones({8, 8}), 0.5, true), 0.5));
    return dense(x * masks.back() * size).mean();
  }

  torch::nn::BatchNorm1d norm = register_module("norm", torch::nn::BatchNorm1d(8));
  Linear dense = register_module("dense", Linear(8, 8));
  std::vector<at::Tensor> masks;
};

TEST(Replay, RepeatsTheDropoutAndLeavesTheRunItsBits) {
  const auto train = [](bool with_replay) {
    torch::manual_seed(0);
    auto model = std::make_shared<Noisy>();
    MixedPrecisionOptions options = kPlainFp16;
    options.loss_scaler.initial_scale = 1;
    MixedPrecision amp(*model, options);
    // A count of 0 skips the step as well, after the same forward pass.
    train_step(amp, [&] { return Loss{model->loss(1e6f), with_replay ? 1 : 0}; });
    for (int i = 0; i < 2; ++i) train_step(amp, [&] { return model->loss(1); });
    EXPECT_EQ(amp.applied_steps(), 2);
    return model;
  };
  const auto replayed = train(true);
  const auto plain = train(false);
  ASSERT_EQ(replayed->masks.size(), 5);
  ASSERT_EQ(plain->masks.size(), 3);
  for (size_t i = 0; i < 5; ++i) {
    EXPECT_TRUE(replayed->masks[i].equal(plain->masks[std::max<size_t>(i, 2) - 2])) << i;
  }
  EXPECT_FALSE(plain->masks[0].equal(plain->masks[1]));
  const auto equal = [](const at::Tensor& a, const at::Tensor& b) { return a.equal(b); };
  EXPECT_TRUE(std::ranges::equal(replayed->parameters(), plain->parameters(), equal));
  EXPECT_TRUE(std::ranges::equal(replayed->buffers(), plain->buffers(), equal));
}

TEST(Replay, SaysSoIfItDoesNotFailOrCannotRun) {
  OwnChain model(1, 1, 1);
  int calls = 0;
  EXPECT_THAT(failure_of(model, kPlainFp16, [&] { return model.loss(++calls == 1 ? 1e5f : 1); }),
              testing::AllOf(says("did not fail when it was run again"), Not(HasSubstr("'"))));
  EXPECT_EQ(calls, 2);

  const auto only_for = [&](int batches) {
    return [&model, batches]() mutable {
      if (batches-- == 0) throw std::range_error("no more batches");
      return model.loss(1e5f);
    };
  };
  EXPECT_THAT(failure_of(model, kPlainFp16, only_for(1)),
              says("could not be run again", "no more batches"));
  EXPECT_THAT(failure_of(model, kPlainFp16, only_for(2)),
              says("input of layer 'first'", "could not be run in fp32: no more batches"));
}

TEST(Replay, ServesInferenceThatStopsPartWay) {
  OwnChain model(1000, 65, 1);
  const MasterWeights masters(model);
  const c10::InferenceMode inference;
  const Autocast scope(Precision::fp16, /*range_scaling=*/false);
  amp::FaultFinder finder;
  finder.watch(masters, [&] {
    for (const float input : {1e-3f, 1.0f, 100.0f}) {
      if (!model.loss(input).isfinite().item<bool>()) throw NumericalError("a logit is not finite");
    }
    return Loss{};
  });
  EXPECT_THAT(finder.explain(masters, Precision::fp16, false),
              says("The input of layer 'last' reaches 2.6e+05 in fp32"));
}

TEST_P(Fault, GradientsThatOverflowAtEveryScaleStopWithin50Steps) {
  // The activation of -1e5 is 0, but plain fp16 saves -infinity for its derivative.
  OwnChain model(-500, 1, 1);
  const auto forward = [&] {
    return ops::feed_forward(torch::full({1, 2}, 100.0f),
                             {{model.first->weight}, Activation::gelu, {model.middle->weight}})
        .sum();
  };
  EXPECT_EQ(failure_of(model, kScaledFp16, forward), "");

  MixedPrecisionOptions options = kPlainFp16;
  options.loss_scaler.initial_scale = options.loss_scaler.max_scale;
  MixedPrecision amp(model, options);
  const auto train = [&] {
    for (int i = 0; i < 50; ++i) {
      ASSERT_EQ(train_step(amp, forward).skip_reason, SkipReason::overflow);
    }
  };
  EXPECT_THAT(train,
              throws<NumericalError>("'first.weight'", "lowest loss scale", "range_scaling=true"));
}

}  // namespace
}  // namespace mezzo::test

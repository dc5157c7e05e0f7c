// The helpers of mezzo::testing: each passes what is right, and names a planted fault.

#include <torch/torch.h>

#include <cmath>
#include <functional>
#include <limits>

#include "checks/survey.h"
#include "core/compute_scope.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/nn/layer_norm.h"
#include "mezzo/nn/linear.h"
#include "mezzo/testing.h"
#include "models/subject.h"
#include "models/variants.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Empty if it succeeded.
std::string complaint(const testing::AssertionResult& result) {
  return result ? "" : result.message();
}

// Mezzo's layers and stock ones, with dropout and a place to plant a fault.
struct Network : torch::nn::Module {
  at::Tensor forward() {
    const at::Tensor hidden = torch::dropout(torch::gelu(first(input)), 0.2, is_training());
    return head(norm(second(between(hidden))));
  }

  void widen() {
    to(at::kDouble);
    input = input.to(at::kDouble);
  }

  at::Tensor input = (torch::manual_seed(0), torch::randn({24, 16}));
  std::function<at::Tensor(const at::Tensor&)> between = std::identity();
  Linear first = register_module("first", Linear(16, 32));
  torch::nn::Linear second = register_module("second", torch::nn::Linear(32, 32));
  LayerNorm norm = register_module("norm", LayerNorm(32));
  Linear head = register_module("head", Linear(32, 4));
  Forward pass = [this] { return forward(); };
  LogCapture log;
};

TEST(CloseTo, TakesItsToleranceFromTheDtype) {
  const at::Tensor exact = torch::linspace(1, 2, 100, at::kDouble);
  EXPECT_TRUE(close_to(exact.to(at::kHalf), exact));
  EXPECT_TRUE(close_to(exact.to(at::kBFloat16), exact));
  EXPECT_TRUE(close_to(exact.to(at::kFloat), exact));
  EXPECT_FALSE(close_to(exact.to(at::kHalf).to(at::kFloat), exact));
  EXPECT_FALSE(close_to(exact.to(at::kBFloat16), exact, Precision::fp16));
  EXPECT_EQ(tolerance(Precision::fp16, 4), 6 * 0x1p-11);
  EXPECT_DOUBLE_EQ(relative_error(torch::tensor({3.0, 5.0}), torch::tensor({3.0, 4.0})), 0.2);
}

TEST(CloseTo, NamesTheWorstElementAndNeverPassesANan) {
  const at::Tensor expected = torch::ones({2, 3});
  const at::Tensor actual = expected.clone();
  actual[1][2] = 1.5;
  EXPECT_THAT(complaint(close_to(actual, expected)),
              HasSubstr("[1, 2] is furthest off: 1.5, not 1"));
  actual[0][1] = NAN;
  EXPECT_THAT(complaint(close_to(actual, actual)),
              AllOf(HasSubstr("not finite"), HasSubstr("[0, 1]")));
  EXPECT_THAT(complaint(close_to(expected.t(), expected)), HasSubstr("shape"));
  EXPECT_FALSE(close_to(expected, torch::zeros({2, 3})));
  const at::Tensor mask = torch::tensor({0.0, -std::numeric_limits<double>::infinity()});
  EXPECT_TRUE(close_to(mask, mask));
}

TEST(AgreesWithFp32, PassesASoundModuleAndLeavesItAsItWas) {
  Network network;
  const at::Tensor before = network.first->weight.detach().clone();
  EXPECT_TRUE(agrees_with_fp32(network, network.pass));
  EXPECT_TRUE(agrees_with_fp32(network, network.pass, {.precision = Precision::bf16}));
  EXPECT_TRUE(agrees_with_fp32(network, network.pass, {.range_scaling = false}));
  EXPECT_TRUE(network.first->weight.equal(before));
  EXPECT_FALSE(agrees_with_fp32(network, network.pass, {.output_tolerance = 1e-6}));
}

TEST(AgreesWithFp32, NamesTheLayerAfterACancellation) {
  Network network;
  network.between = [](const at::Tensor& x) {
    const at::ScalarType dtype =
        precision_of(scope_format()) == Precision::fp16 ? at::kHalf : at::kFloat;
    return (x.to(dtype) + 500) - 500;
  };
  EXPECT_THAT(complaint(agrees_with_fp32(network, network.pass)),
              AllOf(HasSubstr("first layer to drift is 'second'"), HasSubstr("after 'first'")));
}

TEST(AgreesWithFp32, NamesAnOverflowThatRangeScalingAvoids) {
  Network network;
  network.head->weight.detach().mul_(1e7);
  EXPECT_TRUE(agrees_with_fp32(network, network.pass));
  EXPECT_THAT(
      complaint(agrees_with_fp32(network, network.pass, {.range_scaling = false})),
      HasSubstr("in plain fp16, the first layer to drift is 'head': its output is not finite"));
}

TEST(AgreesWithFp32, NamesTheFirstLayerOnTheWayBackWhoseGradientUnderflows) {
  Network network;
  const Forward faint = [&] { return network.forward() * 1e-14; };
  EXPECT_TRUE(agrees_with_fp32(network, faint));
  EXPECT_THAT(complaint(agrees_with_fp32(network, faint, {.range_scaling = false})),
              HasSubstr("on the way back the first layer to drift is 'head'"));
}

TEST(AgreesWithFp32, TellsAFaultOfFp32ItselfApart) {
  Network network;
  network.between = [](const at::Tensor& x) { return x.log(); };
  EXPECT_THAT(complaint(agrees_with_fp32(network, network.pass)),
              testing::StartsWith("even in fp32"));
  network.widen();
  EXPECT_THAT([&] { return agrees_with_fp32(network, network.pass); },
              rejects("first.weight", "fp32"));
}

TEST(GradientsAreRight, NamesTheParametersBehindAWrongBackwardPass) {
  Network network;
  EXPECT_THAT([&] { return gradients_are_right(network, network.pass); }, rejects("need fp64"));
  network.widen();
  EXPECT_TRUE(gradients_are_right(network, network.pass));
  // The same values, with a slope that is a thousandth too steep.
  network.between = [](const at::Tensor& x) { return x + 1e-3 * (x - x.detach()); };
  EXPECT_THAT(complaint(gradients_are_right(network, network.pass)),
              HasSubstr("2 of 8 tensors: 'first.bias', 'first.weight'"));
}

TEST(GradientsAreRight, SeesAnInputThatWasDetached) {
  const at::Tensor x = torch::linspace(-1, 1, 6, at::kDouble).requires_grad_();
  EXPECT_TRUE(gradients_are_right({{"x", x}}, [&] { return x.softmax(0); }));
  EXPECT_FALSE(gradients_are_right({{"x", x}}, [&] { return x.detach().softmax(0); }));
}

TEST(OverflowInjection, SkipsAsManyStepsAsAsked) {
  Network network;
  MixedPrecision amp(network, {.precision = Precision::fp16, .loss_scaler = {.initial_scale = 64}});
  const auto step = [&] {
    amp.backward([&] { return network.forward().square().mean(); });
    return amp.step();
  };
  for (const char* name : {"first.weight", "second.weight", "norm.bias"}) {
    const OverflowInjection overflow(network, name, 2);
    EXPECT_EQ(step().overflow_in, name);
    EXPECT_EQ(step().skip_reason, SkipReason::overflow);
    EXPECT_TRUE(step().applied);
    EXPECT_EQ(overflow.injected(), 2);
  }
  EXPECT_EQ(amp.loss_scale(), 1);
  EXPECT_THAT([&] { OverflowInjection(network, "third.weight"); }, rejects("second.weight"));
}

TEST(Survey, MeasuresOutputsAndTheirUnscaledGradients) {
  torch::nn::Sequential model(Linear(torch::nn::LinearOptions(1, 1).bias(false)));
  model->parameters()[0].detach().fill_(4);
  const at::Tensor input = torch::tensor({{1.0F}, {2.0F}, {0.0F}, {8.0F}});
  const at::Tensor slopes = torch::tensor({{0x1p-30F}, {0.25F}, {0.125F}, {0.5F}});
  const checks::Survey survey = checks::survey(*model, {Precision::fp16}, [&](MixedPrecision& amp) {
    amp.backward([&] { return (model->forward(input) * slopes).sum(); });
  });
  const checks::LayerValues& layer = survey.layers.at(0);
  EXPECT_EQ(layer.activations.largest, 32);
  EXPECT_EQ(checks::quantile(layer.activations, 0.5), 8);
  EXPECT_EQ(layer.gradients.largest, 0.5);
  EXPECT_EQ(checks::underflow_share(layer.gradients), 0.25);
  EXPECT_EQ(checks::underflow_share(layer.gradients, 65536), 0);
  EXPECT_FLOAT_EQ(layer.weight_gradients.at(0).item<float>(), 4.5);
}

// The default tolerances raise no false alarm on any family.
TEST(EveryFamily, AgreesWithFp32) {
  const LogCapture log;
  for (const Variant& variant : variants()) {
    const Subject subject(variant.name);
    const Forward loss = [&] { return subject.loss().sum; };
    for (const Precision precision : {Precision::fp16, Precision::bf16}) {
      EXPECT_TRUE(agrees_with_fp32(*subject.module, loss, {precision})) << variant.name;
    }
  }
}

TEST(EveryFamily, HasTheGradientsOfFiniteDifferences) {
  const LogCapture log;
  for (const char* name : {"bert_gelu", "mobilebert", "funnel_base", "t5"}) {
    Subject subject(name);
    // The padding id's embedding gets no gradient, on purpose.
    subject.data.batch.input_ids = subject.data.batch.input_ids.clamp_min(1);
    subject.module->to(at::kDouble);
    EXPECT_TRUE(gradients_are_right(*subject.module, [&] { return subject.loss().sum; })) << name;
  }
}

}  // namespace
}  // namespace mezzo::test

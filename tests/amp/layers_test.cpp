// MixedPrecision on stock layers, on Mezzo's, and on a mix.

#include <cmath>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "amp/modules.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/nn/linear.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

namespace nn = torch::nn;
using testing::HasSubstr;

constexpr int64_t kWidth = 16;

// A hierarchical classifier's shape: stock layers over the output of a lower encoder.
struct UpperEncoder : nn::Module {
  at::Tensor forward(const at::Tensor& paragraphs) {  // [paragraphs, documents, width]
    const at::Tensor places = positions(torch::arange(paragraphs.size(0))).unsqueeze(1);
    const at::Tensor absent =
        torch::arange(paragraphs.size(0)).ge(3).repeat({paragraphs.size(1), 1});
    return head(norm(layer->forward(paragraphs + places, {}, absent)));
  }

  nn::Embedding positions = register_module("positions", nn::Embedding(4, kWidth));
  nn::TransformerEncoderLayer layer = register_module(
      "layer", nn::TransformerEncoderLayer(nn::TransformerEncoderLayerOptions(kWidth, 2)
                                               .dim_feedforward(kWidth)
                                               .activation(torch::kGELU)
                                               .dropout(0)));
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
  nn::Linear head = register_module("head", nn::Linear(kWidth, kWidth));
};

nn::Sequential make_model(const std::string& kind) {
  torch::manual_seed(0);
  nn::Sequential model;
  const auto add_linear = [&] {
    kind == "stock" ? model->push_back(nn::Linear(kWidth, kWidth))
                    : model->push_back(Linear(kWidth, kWidth));
  };
  add_linear();
  kind == "mixed" ? model->push_back(std::make_shared<UpperEncoder>())
                  : model->push_back(nn::GELU());
  add_linear();
  return model;
}

at::Tensor joined(std::vector<at::Tensor> tensors) {
  for (at::Tensor& tensor : tensors) tensor = tensor.detach().flatten();
  return torch::cat(tensors);
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  return ((actual - expected).norm() / expected.norm()).item<double>();
}

class Layers : public testing::TestWithParam<std::tuple<const char*, Precision>> {
 public:
  static Precision precision() { return std::get<1>(GetParam()); }
  static nn::Sequential fresh_model() { return make_model(std::get<0>(GetParam())); }

  // The error of about 16 roundings, of half an epsilon each, adds up to 2 epsilons at random.
  static double tolerance() { return precision() == Precision::fp16 ? 2 * 0x1p-10 : 2 * 0x1p-7; }

  at::Tensor loss(nn::Sequential& net) const { return torch::mse_loss(net->forward(x), target); }

  LogCapture log;
  nn::Sequential model = fresh_model();
  at::Tensor x = torch::randn({4, 3, kWidth});
  at::Tensor target = torch::randn({4, 3, kWidth});
};

INSTANTIATE_TEST_SUITE_P(Kinds, Layers,
                         testing::Combine(testing::Values("stock", "mezzo", "mixed"),
                                          testing::Values(Precision::fp16, Precision::bf16,
                                                          Precision::int16)));

TEST_P(Layers, AStepFollowsTheFp32GradientUpToRounding) {
  nn::Sequential twin = fresh_model();
  const at::Tensor gradient = joined(torch::autograd::grad({loss(twin)}, twin->parameters()));
  MixedPrecision amp(*model, {.precision = precision(), .optimizer = SGD{.lr = 1}});
  ASSERT_TRUE(train_step(amp, [&] { return loss(model); }).applied);
  const at::Tensor change = joined(twin->parameters()) - joined(model->parameters());
  EXPECT_LT(relative_error(change, gradient), tolerance());
  EXPECT_GT(relative_error(change, gradient), tolerance() / 100) << "it ran in fp32";
}

TEST_P(Layers, EvaluationSharesThePrecisionOfTrainingAndSeesItsUpdates) {
  MixedPrecision amp(*model, {.precision = precision(), .optimizer = AdamW{.lr = 0.02}});
  const auto forward = [&] { return loss(model); };
  const at::Tensor before = amp.evaluate(forward);
  EXPECT_FALSE(before.requires_grad());
  EXPECT_THAT(train_step(amp, forward).loss,
              testing::Optional(testing::DoubleNear(before.item<double>(), 1e-6)));
  for (int i = 0; i < 30; ++i) train_step(amp, forward);
  EXPECT_LT(amp.evaluate(forward).item<double>(), before.item<double>() / 2);
}

TEST_P(Layers, ComputeCopiesAreNeverStale) {
  MixedPrecision amp(*model, {.precision = precision()});
  const auto output = [&] { return amp.evaluate([&] { return model->forward(x); }); };
  train_step(amp, [&] { return loss(model); });
  EXPECT_TRUE(output().any().item<bool>());
  for (const at::Tensor& parameter : model->parameters()) parameter.data().zero_();
  EXPECT_FALSE(output().any().item<bool>());
}

TEST_P(Layers, DrawNoWarning) {
  MixedPrecision amp(*model, {.precision = precision()});
  train_step(amp, [&] { return loss(model); });
  EXPECT_EQ(log.text(), "");
}

TEST(Evaluate, RestoresEachSubmodulesModeEvenAfterAnException) {
  const nn::Dropout active(0.5);
  nn::Dropout switched_off(0.5);
  nn::Sequential model(Linear(2, 2), active, switched_off);
  switched_off->eval();
  MixedPrecision amp(*model);
  EXPECT_FALSE(amp.evaluate([&] { return model->is_training() || active->is_training(); }));
  EXPECT_THROW(amp.evaluate([] { throw std::range_error("bad batch"); }), std::range_error);
  EXPECT_TRUE(model->is_training());
  EXPECT_TRUE(active->is_training());
  EXPECT_FALSE(switched_off->is_training());
  EXPECT_TRUE(torch::GradMode::is_enabled());
}

TEST(FaultyLayer, AnOverflowIsBlamedOnTheLayerThatBackwardMetFirst) {
  nn::Sequential model({{"first", Linear(2, 2)}, {"middle", Linear(2, 2)}, {"last", Linear(2, 2)}});
  MixedPrecision amp(*model, {.precision = Precision::fp16});
  const StepResult step = train_step(amp, [&] {
    at::Tensor x = model->at<LinearImpl>(0).forward(torch::ones({1, 2}));
    x = model->at<LinearImpl>(1).forward(x);
    return model->at<LinearImpl>(2).forward((x - x.detach()).sqrt()).sum();
  });
  EXPECT_THAT(step.overflow_in, HasSubstr("middle."));
}

}  // namespace
}  // namespace mezzo::test

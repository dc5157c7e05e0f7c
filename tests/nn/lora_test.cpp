// LoRA against its formula, written with LibTorch's own operations in fp64.

#include "mezzo/nn/lora.h"

#include <memory>
#include <string>

#include "core/compute_scope.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/feed_forward.h"
#include "support/tensors.h"

namespace mezzo::test::lora {
namespace {

constexpr int64_t kWidth = 10;
constexpr int64_t kTokens = 9;

struct Block : torch::nn::Module {
  at::Tensor forward(const at::Tensor& x) {
    return head(mlp(attention(x, Packing::uniform(1, kTokens))));
  }

  at::Tensor exact(const at::Tensor& x, double scale) const {
    const auto all = named_parameters();
    const auto layer = [&](const std::string& name, const at::Tensor& input) {
      const auto part = [&](const char* end) { return all[name + end].to(at::kDouble); };
      at::Tensor weight = part(".weight");
      if (all.contains(name + ".lora_A.weight"))
        weight = weight + scale * part(".lora_B.weight").mm(part(".lora_A.weight"));
      return at::linear(input, weight, all.contains(name + ".bias") ? part(".bias") : at::Tensor());
    };
    const at::Tensor scores =
        layer("attention.query", x).mm(layer("attention.key", x).t()) / std::sqrt(kWidth);
    const at::Tensor h = scores.softmax(1).mm(layer("attention.value", x));
    return layer("head", layer("mlp.down", at::gelu(layer("mlp.up", h)) * layer("mlp.linear", h)));
  }

  // B starts as zeros, which would hide A.
  void draw_factors() const {
    for (const auto& parameter : named_parameters()) {
      if (parameter.key().ends_with("lora_B.weight")) parameter->detach().normal_(0, 0.3);
    }
  }

  Attention attention = register_module("attention", Attention(AttentionOptions{.width = kWidth}));
  FeedForward mlp =
      register_module("mlp", FeedForward(FeedForwardOptions{kWidth, 13, Activation::gelu, true}));
  Linear head = register_module("head", Linear(kWidth, 3));
};

class LoraPaths : public OnEveryPath {};

TEST_P(LoraPaths, OutputsAndGradientsFollowTheFormula) {
  for (const std::vector<std::string>& targets :
       {std::vector<std::string>{"query", "value"}, {"all-linear"}}) {
    Block model;
    add_lora(model, {.r = 3, .alpha = 6, .target_modules = targets, .modules_to_save = {"head"}});
    model.draw_factors();
    std::vector<at::Tensor> trained;
    for (const auto& parameter : model.named_parameters()) {
      const bool is_trained =
          parameter.key().starts_with("head") || parameter.key().find("lora_") != std::string::npos;
      EXPECT_EQ(parameter->requires_grad(), is_trained) << parameter.key();
      if (is_trained) trained.push_back(*parameter);
    }
    EXPECT_EQ(trained.size(), targets.size() == 2 ? 6 : 14);
    const at::Tensor x = torch::randn({kTokens, kWidth});
    const at::Tensor exact = model.exact(x.to(at::kDouble), 2);
    const auto gradients = torch::autograd::grad({exact.square().sum()}, trained);

    const Autocast autocast(precision());
    const at::Tensor y = model.forward(x);
    EXPECT_LT(relative_error(y, exact), tolerance(precision(), 2 * 21));
    y.square().sum().backward();
    for (size_t i = 0; i < trained.size(); ++i) {
      EXPECT_LT(relative_error(trained[i].grad(), gradients[i]), tolerance(precision(), 4 * 21))
          << i;
    }
  }
}

MEZZO_ON_EVERY_PATH(LoraPaths);

TEST(Lora, StartsAsTheModelAndMergesIntoIt) {
  Block model;
  const at::Tensor x = torch::randn({kTokens, kWidth});
  const at::Tensor before = model.forward(x);
  const auto names = model.named_parameters().keys();
  add_lora(model,
           {.r = 2, .alpha = 1, .dropout = 0.5, .target_modules = {"attention.key", "down"}});
  EXPECT_LT(relative_error(model.forward(x), before), tolerance(Precision::fp32, 16));

  model.draw_factors();
  const at::Tensor exact = model.exact(x.to(at::kDouble), 0.5);
  EXPECT_GT(relative_error(model.forward(x), exact), 1e-4);  // By dropout.
  model.eval();
  EXPECT_LT(relative_error(model.forward(x), exact), tolerance(Precision::fp32, 32));
  const auto copy = std::dynamic_pointer_cast<AttentionImpl>(model.attention->clone());
  EXPECT_TRUE(copy->key(x).equal(model.attention->key(x)));

  merge_lora(model);
  EXPECT_EQ(lora_of(model), nullptr);
  EXPECT_EQ(model.named_parameters().keys(), names);
  EXPECT_TRUE(model.mlp->up->weight.requires_grad());
  EXPECT_LT(relative_error(model.forward(x), exact), tolerance(Precision::fp32, 32));
}

TEST(Lora, AFrozenWeightHasNoGradientProductAndNoState) {
  const auto work_of = [](bool adapts) {
    Block model;
    if (adapts) add_lora(model, {.r = 1, .target_modules = {"value"}});
    MixedPrecision amp(model, {.precision = Precision::fp16});
    const kernels::Trace trace;
    amp.backward(
        [&] { return Loss{model.forward(torch::ones({kTokens, kWidth})).mean() / 100, 1}; });
    EXPECT_TRUE(amp.step().applied);
    int64_t state = 0;
    for (const auto& [name, tensor] : amp.state()) {
      if (tensor.dim() == 2) state += tensor.numel();
    }
    return std::pair(trace.multiply_adds(), state);
  };
  const auto [whole, whole_state] = work_of(false);
  const auto [adapted, state] = work_of(true);
  constexpr int64_t kWeights = 3 * kWidth * kWidth + 3 * 13 * kWidth + 3 * kWidth;
  // The two factors add their outputs and their gradients, and the gradient between them.
  EXPECT_EQ(whole - adapted, kTokens * (kWeights - 5 * kWidth));
  EXPECT_EQ(whole_state, 2 * kWeights);
  EXPECT_EQ(state, 2 * 2 * kWidth);
}

TEST(Lora, AFrozenWeightIsRoundedOnceUnlessItChanges) {
  Block model;
  add_lora(model, {.target_modules = {"value"}});
  const at::Tensor& weight = model.head->weight;
  int roundings = 0;
  const auto step = [&](Precision precision) {
    const Autocast autocast(precision);
    compute_copy(weight, [&] {
      ++roundings;
      return Scaled{weight.to(at::kHalf)};
    });
    return roundings;
  };
  step(Precision::fp16);
  EXPECT_EQ(step(Precision::fp16), 1);
  weight.mul_(2);
  EXPECT_EQ(step(Precision::fp16), 2);
  EXPECT_EQ(step(Precision::bf16), 3);
  merge_lora(model);
  EXPECT_EQ(step(Precision::bf16), 4);
}

TEST(Lora, RefusesWhatDoesNotFitAndChangesNothing) {
  Block model;
  EXPECT_THAT([&] { add_lora(model, {.target_modules = {"query", "alue"}}); },
              rejects("'alue'", "down, head, key"));
  EXPECT_THAT([&] { add_lora(model, {.r = 0, .target_modules = {"query"}}); }, rejects("lora_r"));
  EXPECT_THAT([&] { add_lora(model, {.target_modules = {"query"}, .modules_to_save = {"tail"}}); },
              rejects("'tail'"));
  EXPECT_EQ(lora_of(model), nullptr);
  add_lora(model, {.target_modules = {"query"}});
  EXPECT_THAT([&] { add_lora(model, {.target_modules = {"key"}}); }, rejects("already"));
}

}  // namespace
}  // namespace mezzo::test::lora

// LibTorch's own layers in fp16, with values far outside its range.

#include <torch/torch.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "mezzo/amp/diagnosis.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

namespace nn = torch::nn;

constexpr int64_t kModelWidth = 64;
constexpr int64_t kModelHeads = 4;

// Its values are `heat` times those of the tame model, and the layer after them undoes that.
class StockModel : public nn::Module {
 public:
  StockModel(std::string kind, double heat) : kind_(std::move(kind)) {
    const auto warm = [heat](const at::Tensor& weight, const at::Tensor& bias,
                             const nn::Linear& next) {
      weight.detach().mul_(heat);
      bias.detach().mul_(heat);
      next->weight.detach().div_(heat);
    };
    const auto warm_values = [&](const nn::MultiheadAttention& layer) {
      warm(layer->in_proj_weight.slice(0, 2 * kModelWidth),
           layer->in_proj_bias.slice(0, 2 * kModelWidth), layer->out_proj);
    };
    warm(up_->weight, up_->bias, down_);
    warm_values(attention_);
    for (const auto& module : *encoder_->layers) {
      const auto& layer = *module->as<nn::TransformerEncoderLayer>();
      warm(layer.linear1->weight, layer.linear1->bias, layer.linear2);
      warm_values(layer.self_attn);
    }
  }

  // x is [length, sequences, width], and padding [sequences, length].
  at::Tensor forward(const at::Tensor& x, const at::Tensor& padding) {
    if (kind_ == "Linear") return down_(up_(x).relu());
    if (kind_ == "MultiheadAttention") return std::get<0>(attention_(x, x, x, padding));
    if (kind_ == "TransformerEncoder") return encoder_(x, at::Tensor(), padding);
    const auto heads = [](const at::Tensor& y) {
      return y.unflatten(2, {kModelHeads, -1}).permute({1, 2, 0, 3});
    };
    const at::Tensor hidden = padding.unsqueeze(1).unsqueeze(1);
    return down_(
        attend(heads(query_(x)), heads(x), heads(up_(x)), hidden).permute({2, 0, 1, 3}).flatten(2));
  }

 private:
  at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                    const at::Tensor& hidden) const {
    const auto weights = [&](const at::Tensor& scores) {
      return (scores / 4).masked_fill(hidden, -INFINITY).softmax(3);
    };
    if (kind_ == "matmul") return weights(q.matmul(k.mT())).matmul(v);
    if (kind_ == "einsum") {
      return at::einsum("bhqk,bhkd->bhqd", {weights(at::einsum("bhqd,bhkd->bhqk", {q, k})), v});
    }
    return at::scaled_dot_product_attention(q, k, v, ~hidden);
  }

  nn::Linear square(const char* name) {
    return register_module(name, nn::Linear(kModelWidth, kModelWidth));
  }

  std::string kind_;
  nn::Linear query_ = square("query");
  nn::Linear up_ = square("up");
  nn::Linear down_ = square("down");
  nn::MultiheadAttention attention_ =
      register_module("attention", nn::MultiheadAttention(kModelWidth, kModelHeads));
  nn::TransformerEncoder encoder_ =
      register_module("encoder", nn::TransformerEncoder(nn::TransformerEncoderOptions(
                                     nn::TransformerEncoderLayerOptions(kModelWidth, kModelHeads)
                                         .dim_feedforward(128)
                                         .dropout(0),
                                     2)));
};

constexpr double kHot = 0x1p24;         // Activations pass 1e7.
constexpr double kFaintLoss = 0x1p-52;  // Gradients stay under 1e-15.

struct StockBatch {
  at::Tensor x = torch::randn({12, 3, kModelWidth});
  at::Tensor padding = torch::arange(12).ge(torch::tensor({{12}, {7}, {2}}));
  at::Tensor weights = torch::randn({12, 3, kModelWidth});
};

// The kind of model, and whether it is in training mode.
class StockLayers : public testing::TestWithParam<std::tuple<const char*, bool>> {
 public:
  struct Case {
    double heat = 1;
    double loss_size = 1;
    bool range_scaling = true;
  };

  // Against fp64: that of the output, and the worst of those of the weights' gradients.
  static std::array<double, 2> errors(const Case& given) {
    const auto run = [&](at::ScalarType type) {
      torch::manual_seed(0);
      StockModel model(std::get<0>(GetParam()), given.heat);
      const StockBatch batch;
      model.train(std::get<1>(GetParam()));
      model.to(type);
      std::vector<at::Tensor> results;
      {
        const Autocast autocast(Precision::fp16, given.range_scaling);
        results.push_back(model.forward(batch.x.to(type), batch.padding));
      }
      ((results[0] * batch.weights).sum() * given.loss_size).backward();
      for (const at::Tensor& weight : model.parameters()) {
        if (weight.dim() == 2 && weight.grad().defined()) results.push_back(weight.grad());
      }
      return results;
    };
    const std::vector<at::Tensor> expected = run(at::kDouble);
    const std::vector<at::Tensor> actual = run(at::kFloat);
    std::array<double, 2> worst{relative_error(actual[0], expected[0]), 0};
    for (size_t i = 1; i < actual.size(); ++i) {
      const double error = relative_error(actual[i], expected[i]);
      worst[1] = std::isfinite(error) ? std::max(worst[1], error) : INFINITY;
    }
    return worst;
  }
};

INSTANTIATE_TEST_SUITE_P(Kinds, StockLayers,
                         testing::Combine(testing::Values("Linear", "MultiheadAttention",
                                                          "TransformerEncoder", "matmul", "einsum",
                                                          "scaled_dot_product_attention"),
                                          testing::Bool()));

TEST_P(StockLayers, AreAsAccurateAtAnySize) {
  const kernels::Trace trace;
  const auto [tame_output, tame_gradient] = errors({});
  EXPECT_LT(tame_output, tolerance(Precision::fp16, 8));
  EXPECT_GT(tame_output, tolerance(Precision::fp32, 8)) << "it ran in fp32";
  EXPECT_LT(tame_gradient, std::sqrt(tolerance(Precision::fp16, 8)));  // A ReLU may flip.
  for (const Case extreme : {Case{.heat = kHot}, Case{.loss_size = kFaintLoss}}) {
    const auto [output, gradient] = errors(extreme);
    EXPECT_LE(output, 1.5 * tame_output);
    EXPECT_LE(gradient, 1.5 * tame_gradient);
    EXPECT_GE(errors({extreme.heat, extreme.loss_size, /*range_scaling=*/false})[1], 1);
  }
  EXPECT_THAT(trace.kernels(), testing::Contains(testing::MatchesRegex("matmul/.*/fp16/fp16")));
  EXPECT_THAT(trace.fallbacks(), testing::IsEmpty());
}

TEST(StockLayerNames, AreThoseOfACheck) {
  torch::manual_seed(0);
  StockModel model("TransformerEncoder", kHot);
  const StockBatch batch;
  const LogCapture quiet;
  const PrecisionCheck check = check_precisions(model, [&](MixedPrecision& amp) {
    amp.backward([&] { return (model.forward(batch.x, batch.padding) * batch.weights).mean(); });
  });
  EXPECT_TRUE(check.is_safe()) << check.table();
  EXPECT_THAT(check.modes[1].problem, testing::HasSubstr("encoder.layers.0.self_attn"));
  const auto layer =
      std::ranges::find(check.layers, "encoder.layers.1.linear2", &PrecisionCheck::Layer::name);
  ASSERT_NE(layer, check.layers.end());
  EXPECT_GT(layer->largest_activation, 1e7);
  EXPECT_THAT(layer->errors[1].output,
              testing::Optional(testing::Lt(tolerance(Precision::fp16, 24))));
}

}  // namespace
}  // namespace mezzo::test

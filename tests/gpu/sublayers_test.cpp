// The fused halves of a layer on the GPU, against the plain layers in fp64 on the CPU.

#include <functional>
#include <memory>
#include <vector>

#include "core/compute_scope.h"
#include "gpu/on_gpu.h"
#include "mezzo/nn/sublayers.h"
#include "ops/weights_ahead.h"

namespace mezzo::test {
namespace {

using testing::Contains;

// A row is wider than a warp's strip, and does not fill the second.
struct PostNormBlock : torch::nn::Module {
  static constexpr int64_t kWidth = 264;

  at::Tensor attend(const at::Tensor& x) const {
    return attend_and_norm(attention, mix, {first_norm, dropout}, x, packing);
  }
  at::Tensor forward(const at::Tensor& x) const {
    return feed_forward_and_norm(attend(x), up, Activation::gelu, down, dropout,
                                 {second_norm, dropout});
  }

  Packing packing = Packing::from_lengths(std::vector<int64_t>{21, 14});
  double dropout = 0;
  Attention attention = register_module(
      "attention", Attention(AttentionOptions{.width = kWidth, .heads = 2, .head_dim = 8}));
  Linear mix = register_module("mix", Linear(16, kWidth));
  LayerNorm first_norm = register_module("first_norm", LayerNorm(kWidth));
  Linear up = register_module("up", Linear(kWidth, 24));
  Linear down = register_module("down", Linear(24, kWidth));
  LayerNorm second_norm = register_module("second_norm", LayerNorm(kWidth));
};

class Sublayers : public InEachPrecision {
 public:
  using Change = std::function<void(PostNormBlock& block)>;

  // The output, and the gradients of the input and of all that is trained, after two passes.
  static std::vector<at::Tensor> results(const Change& change, at::Device where,
                                         at::ScalarType type) {
    torch::manual_seed(0);
    PostNormBlock block;
    const at::Tensor given = torch::randn({block.packing.tokens(), PostNormBlock::kWidth});
    const at::Tensor slope = torch::randn_like(given).to(where, type);
    {
      const torch::NoGradGuard no_grad;
      // Its gradient is zero, so it has no relative error.
      block.attention->key->bias.requires_grad_(false);
      change(block);
    }
    block.to(where, type);
    const at::Tensor x = given.to(where, type).requires_grad_();
    at::Tensor y;
    for (int pass = 0; pass < 2; ++pass) {
      const Autocast autocast(GetParam());
      y = block.forward(x);
      (y * slope).sum().backward();
    }
    std::vector<at::Tensor> all{y.detach(), x.grad()};
    for (const at::Tensor& parameter : block.parameters()) {
      EXPECT_EQ(parameter.grad().defined(), parameter.requires_grad());
      if (parameter.requires_grad()) all.push_back(parameter.grad());
    }
    return all;
  }

  // A path to the first layer's weights has about a dozen roundings.
  static void expect_agreement(const Change& change) {
    const std::vector<at::Tensor> actual = results(change, device(), at::kFloat);
    const std::vector<at::Tensor> expected = results(change, at::kCPU, at::kDouble);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual.at(i), expected[i]), tolerance(GetParam(), 12)) << i;
    }
  }
};

TEST_P(Sublayers, AgreeWithThePlainLayersUnderTheSameDropout) {
  expect_agreement([](PostNormBlock& block) { block.dropout = 0.2; });
  EXPECT_EQ(trace.kernels().contains("stack_gradients/cuda"), GetParam() != Precision::fp32);
}

TEST_P(Sublayers, TrainOnlyWhatIsNotFrozen) {
  expect_agreement([](PostNormBlock& block) {
    for (const at::Tensor& frozen : {block.attention->query->weight, block.mix->weight,
                                     block.up->weight, block.first_norm->bias, block.down->bias}) {
      frozen.requires_grad_(false);
    }
  });
}

// One product gives q, k and v, and one their share of the input's gradient.
TEST_P(Sublayers, TakeProjectionsOfVeryDifferentSizes) {
  expect_agreement([](PostNormBlock& block) {
    for (const at::Tensor& x : block.attention->query->parameters()) x.mul_(0x1p40);
    for (const at::Tensor& x : block.attention->key->parameters()) x.mul_(0x1p-40);
    for (const at::Tensor& x : block.attention->value->parameters()) x.mul_(0x1p30);
    block.mix->weight.mul_(0x1p-30);
  });
}

// A bound from the two operands' maxima would be 2^24 times as large, and leave few bits.
TEST_P(Sublayers, LoseNothingWhereHugeChannelsMeetTinyWeights) {
  expect_agreement([](PostNormBlock& block) {
    const at::Tensor sizes = torch::full({PostNormBlock::kWidth}, 0x1p-12);
    sizes[3].fill_(1);
    sizes[5].fill_(0x1p-24);
    block.first_norm->weight.mul_(sizes);
    block.up->weight.div_(sizes);
  });
}

// Every term has its largest size and the same sign, so each sum reaches its bound.
TEST_P(Sublayers, ProductsThatReachTheirBoundsDoNotOverflow) {
  if (GetParam() == Precision::fp32) GTEST_SKIP() << "its results are not rounded";
  constexpr double kNearlyTwo = 2 - 0x1p-7;
  const Linear up(1024, 8);
  const Linear down(8, 1024);
  for (const Linear& layer : {up, down}) {
    layer->weight.detach().fill_(kNearlyTwo);
    layer->bias.detach().zero_();
    layer.ptr()->to(device());
  }
  const Autocast autocast(GetParam());
  const at::Tensor x = moved(torch::full({2, 1024}, kNearlyTwo)).requires_grad_();
  const at::Tensor y = feed_forward(x, up, Activation::relu, down);
  y.backward(x.detach());
  const at::Tensor expected = torch::full({2, 1024}, 8 * 1024 * std::pow(kNearlyTwo, 3));
  EXPECT_LT(relative_error(y, expected), tolerance(GetParam(), 12));
  EXPECT_LT(relative_error(x.grad(), expected), tolerance(GetParam(), 12));
}

// As in T5's decoder. The input may be frozen too.
TEST_P(Sublayers, CausalAttentionWithATrainedBiasAndNoNorm) {
  for (const bool trains_input : {true, false}) {
    const auto gradients = [&](at::Device where, at::ScalarType type) {
      torch::manual_seed(0);
      Attention heads(AttentionOptions{
          .width = 24, .heads = 2, .head_dim = 8, .bias = {false, false, false}, .causal = true});
      Linear mix(16, 40);
      heads->to(where, type);
      mix->to(where, type);
      const at::Tensor x = torch::randn({19, 24}).to(where, type).requires_grad_(trains_input);
      const at::Tensor bias = torch::randn({1, 2, 12, 12}).to(where, type).requires_grad_();
      const Autocast autocast(GetParam());
      const at::Tensor y =
          attend_and_mix(heads, mix, x, Packing::from_lengths(std::vector<int64_t>{12, 7}),
                         AttentionMask().with_bias(bias));
      std::vector<at::Tensor> inputs = heads->parameters();
      inputs.insert(inputs.end(), {mix->weight, mix->bias, bias});
      if (trains_input) inputs.push_back(x);
      return torch::autograd::grad({y.square().sum()}, inputs);
    };
    const std::vector<at::Tensor> actual = gradients(device(), at::kFloat);
    const std::vector<at::Tensor> expected = gradients(at::kCPU, at::kDouble);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(GetParam(), 12)) << i;
    }
  }
  EXPECT_EQ(trace.kernels().contains("stack_gradients/cuda"), GetParam() != Precision::fp32);
}

TEST_P(Sublayers, NeedNoGradientsInInferenceMode) {
  PostNormBlock block;
  const at::Tensor x = torch::randn({block.packing.tokens(), PostNormBlock::kWidth});
  const at::Tensor expected = block.forward(x);
  block.to(device());
  const c10::InferenceMode inference;
  const Autocast autocast(GetParam());
  EXPECT_LT(relative_error(block.forward(moved(x)), expected), tolerance(GetParam(), 6));
}

TEST_P(Sublayers, AttentionsOutputMayBeChangedInPlace) {
  const at::Tensor given = torch::randn({5, 6});
  const auto gradient = [&](at::Device where, at::ScalarType type) {
    const Autocast autocast(GetParam());
    const at::Tensor x = given.to(where, type).requires_grad_();
    const Packing packing = Packing::uniform(1, 5);
    attention(x, x, x, packing, packing, {}).mul_(3).sum().backward();
    return x.grad();
  };
  EXPECT_LT(relative_error(gradient(device(), at::kFloat), gradient(at::kCPU, at::kDouble)),
            tolerance(GetParam(), 12));
}

MEZZO_IN_EACH_PRECISION(Sublayers);

TEST_F(OnGpu, ANormsRoundedOutputIsNotUsedOnceTheOutputChanges) {
  LayerNorm norm(8);
  Linear layer(8, 8);
  const at::Tensor x = torch::randn({3, 8});
  const at::Tensor expected = layer(norm(x) * 2);
  norm->to(device());
  layer->to(device());
  const Autocast autocast(Precision::fp16);
  const at::Tensor y = norm(moved(x));
  EXPECT_EQ(kept_operand(y).has_value(), !on_cpu());
  EXPECT_LT(relative_error(layer(y.mul_(2)), expected), tolerance(Precision::fp16, 2));
}

TEST_F(OnGpu, WeightsRoundedAheadFollowAChangeInsideTheScope) {
  Linear layer(torch::nn::LinearOptions(8, 8).bias(false));
  layer->to(device());
  const at::Tensor x = moved(torch::eye(8));
  ops::WeightsAhead ahead;
  for (const double value : {1.0, 3.0}) {
    const Autocast autocast(Precision::fp16);
    ahead.round();
    layer->weight.detach().fill_(value);
    EXPECT_TRUE(layer(x).cpu().equal(torch::full({8, 8}, value)));
    ahead.remember();
  }
}

}  // namespace
}  // namespace mezzo::test

#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include <cmath>
#include <limits>
#include <vector>

#include "mezzo/nn/attention.h"
#include "mezzo/nn/layer_norm.h"
#include "mezzo/nn/linear.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

class Masks : public OnEveryPath {
 public:
  at::Tensor attend(const AttentionMask& mask) { return layer(x, packing, mask); }

  const Autocast autocast{precision()};
  Attention layer{AttentionOptions{.width = 12, .heads = 2}};
  const Packing packing = Packing::from_lengths(std::vector<int64_t>{4, 3});
  const at::Tensor x = torch::randn({7, 12}, at::requires_grad());
  const at::Tensor keep = torch::tensor({{1, 1, 0, 0}, {1, 1, 1, 0}});
};

TEST_P(Masks, MaskedTokensHaveNoEffect) {
  const at::Tensor kept = torch::tensor({0, 1, 4, 5, 6});
  const at::Tensor masked = attend(AttentionMask::keep(keep)).index_select(0, kept);
  const at::Tensor removed =
      layer(x.index_select(0, kept), Packing::from_lengths(std::vector<int64_t>{2, 3}));
  EXPECT_LT(relative_error(masked, removed), tolerance(precision(), 1));
  masked.sum().backward();
  EXPECT_TRUE(x.grad().slice(0, 2, 4).eq(0).all().item<bool>());
}

TEST_P(Masks, EveryFormAndDtypeGivesTheSameBits) {
  const at::Tensor expected = attend(AttentionMask::keep(keep.to(at::kBool)));
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16, at::kFloat, at::kDouble, at::kLong}) {
    EXPECT_TRUE(attend(AttentionMask::keep(keep.to(type))).equal(expected));
    EXPECT_TRUE(attend(AttentionMask::ignore((1 - keep).to(type))).equal(expected));
    for (const double constant : {-1e4, -1e6, -1e18, -std::numeric_limits<double>::infinity()}) {
      if (type == at::kLong && std::isinf(constant)) continue;
      const at::Tensor additive =
          torch::zeros({2, 4}, at::kDouble).masked_fill(keep.eq(0), constant).to(type);
      EXPECT_TRUE(attend(AttentionMask::additive(additive)).equal(expected)) << type << constant;
    }
  }
}

TEST_P(Masks, AMaskConstantDoesNotCoarsenTheBiasBesideIt) {
  const at::Tensor bias = torch::randn({2, 2, 4, 4});
  const at::Tensor both =
      bias.masked_fill(keep.eq(0).view({2, 1, 1, 4}), std::numeric_limits<float>::lowest());
  const at::Tensor expected = attend(AttentionMask::keep(keep).with_bias(bias));
  EXPECT_GT(relative_error(attend(AttentionMask::keep(keep)), expected), 0.1);
  for (const AttentionMask& mask :
       {AttentionMask::additive(both), AttentionMask::keep(torch::ones({2, 4})).with_bias(both)}) {
    EXPECT_LT(relative_error(attend(mask), expected), tolerance(Precision::fp32, 1));
  }
}

TEST_P(Masks, AFullyMaskedRowGivesZerosAndFiniteGradients) {
  const at::Tensor bias =
      torch::full({1, 2, 4, 4}, -20.0, at::dtype(at::kHalf).requires_grad(true));
  const at::Tensor out =
      attend(AttentionMask::keep(keep * torch::tensor({{0}, {1}})).with_bias(bias));
  EXPECT_TRUE(out.slice(0, 0, 4).eq(0).all().item<bool>());
  out.square().sum().backward();
  EXPECT_TRUE(x.grad().isfinite().all().item<bool>());
  EXPECT_TRUE(bias.grad().isfinite().all().item<bool>());
  EXPECT_GT(bias.grad().abs().max().item<double>(), 0);
}

TEST_P(Masks, QueriesKeysAndValuesMayReadTensorsOfTheirOwn) {
  Attention cross(AttentionOptions{.width = 12,
                                   .heads = 2,
                                   .head_dim = 5,
                                   .key_width = 3,
                                   .value_width = 8,
                                   .scale = 1,
                                   .bias = {false, false, false},
                                   .names = {"q", "k", "v"}});
  const at::Tensor keys = torch::randn({9, 3});
  const at::Tensor values = torch::randn({9, 8});
  const auto heads = [&](const at::Tensor& input, const char* name) {
    return at::linear(input.to(at::kDouble), cross->named_parameters()[name].to(at::kDouble))
        .view({1, -1, 2, 5})
        .transpose(1, 2);
  };
  const at::Tensor expected = at::scaled_dot_product_attention(
      heads(x, "q.weight"), heads(keys, "k.weight"), heads(values, "v.weight"), {}, 0, false, 1.0);
  EXPECT_LT(
      relative_error(cross->attend(x, Packing::uniform(1, 7), keys, values, Packing::uniform(1, 9)),
                     expected[0].transpose(0, 1).flatten(1)),
      tolerance(precision(), 10));
}

MEZZO_ON_EVERY_PATH(Masks);

TEST(Attention, NamesWhatIsWrong) {
  Attention layer(AttentionOptions{.width = 4, .heads = 2});
  const at::Tensor x = torch::randn({6, 4});
  EXPECT_THAT([] { AttentionMask::keep(torch::tensor({{0.0, -1e4}})); }, rejects("additive"));
  EXPECT_THAT([] { AttentionMask::additive(torch::ones({1, 2}, at::kBool)); }, rejects("keep"));
  EXPECT_THAT([&] { layer(x, Packing::uniform(2, 3), AttentionMask::keep(torch::ones({2, 2}))); },
              rejects("mask", "[2, 1, 1, 2]"));
  EXPECT_THAT([&] { layer(x, Packing::uniform(2, 4)); }, rejects("[8, 4]", "[6, 4]"));
  EXPECT_THAT([] { Attention(AttentionOptions{.width = 5, .heads = 2}); }, rejects("head_dim"));
}

TEST(Linear, ReplacesTheStockLayer) {
  torch::manual_seed(3);
  torch::nn::Linear stock(5, 3);
  torch::manual_seed(3);
  torch::nn::Sequential ours(Linear(5, 3));
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{5}, {2, 5}, {2, 4, 5}}) {
    const at::Tensor x = torch::randn(shape);
    EXPECT_LT(relative_error(ours->forward(x), stock(x)), tolerance(Precision::fp32, 1));
  }
  ours->forward(torch::zeros({0, 5})).relu_().sum().backward();
  EXPECT_TRUE(ours->parameters()[0].grad().equal(torch::zeros({3, 5})));
  EXPECT_TRUE(ours->clone()->parameters()[0].equal(ours->parameters()[0]));
  EXPECT_THAT([&] { ours->forward(torch::zeros({2, 4})); }, rejects("[..., 5]", "[2, 4]"));
}

TEST(Linear, ComputesInTheScopesPrecision) {
  // 1 + 2^-9 is an fp16 number but not a bf16 one; 1 + 2^-12 is neither.
  Linear layer(torch::nn::LinearOptions(1, 1).bias(false));
  layer->weight.detach().fill_(1);
  const auto keeps = [&](double value) {
    return layer(torch::full({1}, value)).item<double>() == value;
  };
  {
    const Autocast outer(Precision::fp16);
    {
      const Autocast inner(Precision::bf16);
      EXPECT_FALSE(keeps(1 + 0x1p-9));
    }
    EXPECT_TRUE(keeps(1 + 0x1p-9));
    EXPECT_FALSE(keeps(1 + 0x1p-12));
    EXPECT_TRUE(keeps(0x1p100) && keeps(0x1p-100));
  }
  EXPECT_TRUE(keeps(1 + 0x1p-12));
}

TEST(Linear, AComputeCopyIsNeverStale) {
  Linear layer(torch::nn::LinearOptions(1, 1).bias(false));
  const auto output = [&] { return layer(torch::ones({1}, at::kHalf)).item<double>(); };
  {
    const Autocast autocast(Precision::fp16);
    output();
    layer->weight.detach().fill_(2);
    EXPECT_EQ(output(), 2);
    layer->weight.set_data(torch::full({1, 1}, 3.0));
    EXPECT_EQ(output(), 3);
  }
  layer->weight.data().fill_(4);  // Leaves no trace on the tensor.
  const Autocast autocast(Precision::fp16);
  {
    const c10::InferenceMode inference;
    EXPECT_EQ(output(), 4);
  }
  layer(torch::ones({1}, at::requires_grad())).backward();
  EXPECT_EQ(layer->weight.grad().item<double>(), 1);
}

TEST(Linear, ItsPartsAreTheChunksOfItsOutput) {
  Linear layer(4, 6);
  const at::Tensor x = torch::randn({2, 5, 4});
  const auto gradient = [&](const std::vector<at::Tensor>& parts) {  // The middle one is unused.
    return torch::autograd::grad({(parts[0] * parts[2].sin()).sum()}, {layer->weight})[0];
  };
  const std::vector<at::Tensor> parts = layer->forward_parts(x, 3);
  EXPECT_TRUE(at::cat(parts, -1).equal(layer(x)));
  EXPECT_TRUE(parts[1].is_contiguous());
  EXPECT_LT(relative_error(gradient(parts), gradient(layer(x).chunk(3, -1))),
            tolerance(Precision::fp32, 1));
  EXPECT_THAT([&] { layer->forward_parts(x, 4); }, rejects("6 into 4"));
}

TEST(Linear, LayersThatRunTogetherGiveWhatEachDoesAlone) {
  Linear first(4, 6);
  Linear second(4, 3);
  const at::Tensor x = torch::randn({2, 5, 4}, at::requires_grad());
  const auto gradient = [&](const std::vector<at::Tensor>& outputs) {
    return torch::autograd::grad({at::cat(outputs, -1).sin().sum()}, {x})[0];
  };
  const Autocast autocast(Precision::fp16);
  const std::vector<at::Tensor> outputs = forward_together(x, {first, second});
  EXPECT_TRUE(outputs[0].equal(first(x)) && outputs[1].equal(second(x)));
  EXPECT_LT(relative_error(gradient(outputs), gradient({first(x), second(x)})),
            tolerance(Precision::fp32, 1));
  EXPECT_THAT([&] { forward_together(x, {}); }, rejects("at least one layer"));
}

TEST(LayerNorm, DropsOutOnlyInTraining) {
  LayerNorm norm(16);
  const at::Tensor x = torch::randn({2, 3, 16});
  const at::Tensor expected = at::layer_norm(2 * x, {16});
  EXPECT_GT(relative_error(norm->add_and_norm(x, x, 0.5), expected), 0.1);
  norm->eval();
  EXPECT_LT(relative_error(norm->add_and_norm(x, x, 0.5), expected), tolerance(Precision::fp32, 1));
}

}  // namespace
}  // namespace mezzo::test

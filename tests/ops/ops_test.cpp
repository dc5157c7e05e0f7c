// Each op, on each path, against stock LibTorch ops and autograd in fp64.

#include <torch/autograd.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <vector>

#include "mezzo/nn/cross_entropy.h"
#include "ops/attention.h"
#include "ops/dropout.h"
#include "ops/embedding.h"
#include "ops/feed_forward.h"
#include "ops/key_value_cache.h"
#include "ops/layer_norm.h"
#include "ops/linear.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using Inputs = std::vector<at::Tensor>;
using Function = std::function<at::Tensor(const Inputs&)>;

// The output, then the gradient of each input. Both passes draw the same random numbers every time.
Inputs differentiate(const Function& function, const Inputs& values, at::ScalarType type) {
  Inputs inputs;
  for (const at::Tensor& value : values) inputs.push_back(value.to(type).detach().requires_grad_());
  torch::manual_seed(1);
  const at::Tensor output = function(inputs);
  torch::manual_seed(2);
  Inputs results = torch::autograd::grad({output}, inputs, {torch::randn(output.sizes()).to(type)});
  results.insert(results.begin(), output);
  return results;
}

class Ops : public OnEveryPath {
 public:
  // `roundings` counts the rounded operands on the longest way to a gradient.
  static void expect_match(const Function& op, const Function& oracle, const Inputs& inputs,
                           int64_t roundings) {
    const Inputs expected = differentiate(oracle, inputs, at::kDouble);
    const Autocast autocast(precision());
    const Inputs actual = differentiate(op, inputs, at::kFloat);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(actual[i].scalar_type(), at::kFloat);
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(precision(), roundings)) << i;
    }
  }

  static std::string traced_as(std::string_view kernel) {
    return std::format("{}/{}", kernel, to_string(GetParam().isa.value_or(kernels::Isa::portable)));
  }
};

// The factors of the next dropout mask, as the fp64 reference draws them.
at::Tensor next_mask(int64_t rows, int64_t cols, double rate) {
  return ops::dropout(torch::ones({rows, cols}, at::kDouble), rate);
}

TEST_P(Ops, Linear) {
  expect_match(
      [](const Inputs& x) {
        return at::cat(ops::linear(x[0].transpose(0, 1), {{x[1], x[2]}, {x[3]}}), -1);
      },
      [](const Inputs& x) {
        return at::cat({at::linear(x[0], x[1], x[2]), at::linear(x[0], x[3])}, -1).transpose(0, 1);
      },
      {torch::randn({3, 7, 19}), torch::randn({33, 19}), torch::randn({33}), torch::randn({1, 19})},
      2);
}

TEST_P(Ops, FeedForward) {
  const Inputs inputs{torch::randn({21, 19}), torch::randn({45, 19}) / 4, torch::randn({45}),
                      torch::randn({11, 45}), torch::randn({11})};
  const auto check = [&](Activation f, const std::function<at::Tensor(const at::Tensor&)>& stock) {
    expect_match(
        [f](const Inputs& x) { return ops::feed_forward(x[0], {{x[1], x[2]}, f, {x[3], x[4]}}); },
        [&](const Inputs& x) {
          return at::linear(stock(at::linear(x[0], x[1], x[2])), x[3], x[4]);
        },
        inputs, 7);
  };
  check(Activation::gelu, [](const at::Tensor& z) { return at::gelu(z); });
  check(Activation::gelu_tanh, [](const at::Tensor& z) { return at::gelu(z, "tanh"); });
  check(Activation::silu, [](const at::Tensor& z) { return at::silu(z); });
}

// Whole numbers and a bias of a half keep z so far from 0 that no rounding flips it.
TEST_P(Ops, ReluFeedForwardWithDropout) {
  expect_match(
      [](const Inputs& x) {
        return ops::feed_forward(x[0], {{x[1], x[2]}, Activation::relu, {x[3]}, 0.3});
      },
      [](const Inputs& x) {
        return at::linear(at::linear(x[0], x[1], x[2]).relu() * next_mask(21, 45, 0.3), x[3]);
      },
      {torch::randn({21, 19}).round(), torch::randn({45, 19}).round(), torch::full({45}, 0.5),
       torch::randn({11, 45})},
      7);
}

TEST_P(Ops, GatedFeedForwardWithDropout) {
  expect_match(
      [](const Inputs& x) {
        return ops::feed_forward(x[0], {{x[1]}, Activation::silu, {x[3]}, 0.6, x[2]});
      },
      [](const Inputs& x) {
        const at::Tensor hidden = at::silu(at::linear(x[0], x[1])) * at::linear(x[0], x[2]);
        return at::linear(hidden * next_mask(21, 45, 0.6), x[3]);
      },
      {torch::randn({21, 19}), torch::randn({45, 19}) / 4, torch::randn({45, 19}),
       torch::randn({11, 45})},
      9);
}

TEST_P(Ops, AGatesFactorsMayPeakInDifferentUnits) {
  const Inputs inputs{torch::randn({21, 19}), torch::randn({45, 19}) / 4, torch::randn({45, 19}),
                      torch::randn({11, 45})};
  for (const int64_t unit : {0, 1}) {
    inputs[1 + unit][unit].mul_(0x1p20);
    inputs[2 - unit][unit].zero_();
  }
  expect_match(
      [](const Inputs& x) {
        return ops::feed_forward(x[0], {{x[1]}, Activation::silu, {x[3]}, 0, x[2]});
      },
      [](const Inputs& x) {
        return at::linear(at::silu(at::linear(x[0], x[1])) * at::linear(x[0], x[2]), x[3]);
      },
      inputs, 9);
}

TEST_P(Ops, AChannelOf1e7LeavesTheOthersTheirBits) {
  expect_kernels_only_in_16_bits();
  const at::Tensor sizes = torch::ones({19}).index_fill(0, torch::tensor({3}), 0x1p24);
  expect_match([&](const Inputs& x) { return ops::linear(x[0] * sizes, {{x[1] / sizes}})[0]; },
               [](const Inputs& x) { return at::linear(x[0], x[1]); },
               {torch::randn({21, 19}), torch::randn({33, 19})}, 2);
}

TEST_P(Ops, AFeedForwardOutputOf70000IsNotClamped) {
  const Autocast autocast(precision());
  const at::Tensor y =
      ops::feed_forward(torch::full({1, 1}, 700.0),
                        {{torch::full({1, 1}, 100.0)}, Activation::relu, {torch::ones({1, 1})}});
  EXPECT_NEAR(y.item<double>(), 70000, 70000 * 2 * unit_roundoff(precision()));
}

TEST_P(Ops, LayerNormWithResidualAndDropout) {
  expect_match(
      [](const Inputs& x) { return ops::layer_norm(x[0], {x[1], x[2], 1e-3}, x[3], 0.3); },
      [](const Inputs& x) {
        return at::layer_norm(x[0] * next_mask(9, 37, 0.3) + x[3], {37}, x[1], x[2], 1e-3);
      },
      {torch::randn({9, 37}), torch::randn({37}), torch::randn({37}), torch::randn({9, 37})}, 1);
}

TEST_P(Ops, RmsNormWithItsSum) {
  expect_match(
      [](const Inputs& x) {
        const auto [sum, normalized] =
            ops::sum_and_norm(x[0], {x[1], {}, 1e-3, kernels::NormKind::rms}, x[2], 0.3);
        return at::cat({sum, normalized});
      },
      [](const Inputs& x) {
        const at::Tensor sum = x[0] * next_mask(9, 37, 0.3) + x[2];
        return at::cat({sum, at::rms_norm(sum, {37}, x[1], 1e-3)});
      },
      {torch::randn({9, 37}), torch::randn({37}), torch::randn({9, 37}) + 2}, 1);
}

TEST_P(Ops, NoNormOnRowsFarOutsideFp16sRange) {
  for (const double size : {1e-20, 1e15}) {
    expect_match(
        [](const Inputs& x) {
          return ops::layer_norm(x[0], {x[1], x[2], 0, kernels::NormKind::none}, x[3], 0.3);
        },
        [](const Inputs& x) { return (x[0] * next_mask(9, 37, 0.3) + x[3]) * x[1] + x[2]; },
        {torch::randn({9, 37}) * size, torch::randn({37}), torch::randn({37}) * size,
         torch::randn({9, 37}) * size},
        1);
  }
}

TEST_P(Ops, GatedFeedForwardOverSeveralSlicesOfRows) {
  expect_match(
      [](const Inputs& x) {
        return ops::feed_forward(x[0], {{x[1], x[2]}, Activation::gelu, {x[3], x[4]}, 0, x[5]});
      },
      [](const Inputs& x) {
        const at::Tensor gate = at::gelu(at::linear(x[0], x[1], x[2]));
        return at::linear(gate * at::linear(x[0], x[5]), x[3], x[4]);
      },
      {torch::randn({4100, 9}), torch::randn({21, 9}) / 3, torch::randn({21}),
       torch::randn({5, 21}), torch::randn({5}), torch::randn({21, 9}) / 3},
      8);
  if (GetParam().isa && precision() == Precision::fp16) {
    EXPECT_THAT(trace().kernels(), testing::IsSupersetOf({traced_as("gated_bound"),
                                                          traced_as("gated_gradient_bounds")}));
  }
}

TEST_P(Ops, CrossEntropyOfAWideLayer) {
  const at::Tensor labels = torch::randint(67, {23}).index_fill(0, torch::tensor({0, 9}), -100);
  expect_match([&](const Inputs& x) { return linear_cross_entropy(x[0], x[1], x[2], labels).sum; },
               [&](const Inputs& x) {
                 return at::cross_entropy_loss(at::linear(x[0], x[1], x[2]), labels, {},
                                               at::Reduction::Sum);
               },
               {torch::randn({23, 19}), torch::randn({67, 19}) / 4, torch::randn({67})}, 5);
  if (GetParam().isa) {
    EXPECT_THAT(trace().kernels(), testing::Contains(traced_as("cross_entropy")));
  }
}

TEST_P(Ops, LayerNormOfAConstantRowIsFinite) {
  const Autocast autocast(precision());
  for (const double eps : {1e-9, 1e-12}) {
    const Function norm = [eps](const Inputs& x) {
      return ops::layer_norm(x[0], {x[1], x[2], eps});
    };
    const Inputs inputs{torch::tensor({0.0, 0.1, 3e4}).unsqueeze(1).repeat({1, 37}),
                        torch::ones({37}), torch::zeros({37})};
    for (const at::Tensor& result : differentiate(norm, inputs, at::kFloat))
      EXPECT_TRUE(result.isfinite().all().item<bool>());
  }
}

TEST_P(Ops, LayerNormDoesNotHideAnOverflowedVariance) {
  const at::Tensor y =
      ops::layer_norm(torch::tensor({1e30F, -1e30F}), {torch::ones({2}), torch::zeros({2}), 1e-5});
  EXPECT_TRUE(y.isnan().all().item<bool>());
}

TEST_P(Ops, Dropout) {
  expect_match([](const Inputs& x) { return ops::dropout(x[0], 0.5); },
               [](const Inputs& x) { return x[0] * next_mask(5, 23, 0.5); },
               {torch::randn({5, 23})}, 1);
}

constexpr int64_t kHeads = 3;

// Attention a sequence at a time. x is q, k, v and the bias.
at::Tensor stock_attention(const Inputs& x, const Packing& queries, const Packing& keys,
                           const ops::AttentionSettings& settings) {
  const at::Tensor factors =
      next_mask(queries.tokens() * kHeads, keys.max_length(), settings.dropout)
          .view({queries.tokens(), -1});
  std::vector<at::Tensor> outputs;
  for (int64_t i = 0; i < queries.sequences(); ++i) {
    const auto heads = [i](const at::Tensor& rows, const Packing& packing) {
      return rows.narrow(0, packing.offsets()[i], packing.length(i))
          .unflatten(1, {kHeads, -1})
          .transpose(0, 1);
    };
    const auto part = [&](const at::Tensor& term) {
      return term[i % term.size(0)].slice(1, 0, queries.length(i)).slice(2, 0, keys.length(i));
    };
    const at::Tensor scores =
        heads(x[0], queries).matmul(heads(x[1], keys).mT()) * settings.scale + part(x[3]);
    const at::Tensor weights = scores.masked_fill(~part(settings.keep), -INFINITY).softmax(-1) *
                               heads(factors, queries).slice(2, 0, keys.length(i));
    outputs.push_back(weights.matmul(heads(x[2], keys)).transpose(0, 1).flatten(1));
  }
  return at::cat(outputs);
}

TEST_P(Ops, AttentionWithEveryShapeOfBias) {
  // More queries than one tile holds, and fewer; other lengths for the keys.
  const Packing queries = Packing::from_lengths(std::vector<int64_t>{101, 1, 14});
  const Packing keys = Packing::from_lengths(std::vector<int64_t>{35, 20, 1});
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{3, kHeads, 101, 35},
                                            {1, kHeads, 101, 35},
                                            {3, 1, 1, 35},
                                            {1, 1, 104, 40}}) {
    const ops::AttentionSettings settings{
        .heads = kHeads, .scale = 0.4, .dropout = 0.2, .keep = torch::rand(shape).lt(0.7)};
    settings.keep.select(3, 0).fill_(true);
    expect_match(
        [&](const Inputs& x) {
          ops::AttentionSettings biased = settings;
          biased.bias = x[3];
          return ops::attention(x[0], x[1], x[2], queries, keys, biased);
        },
        [&](const Inputs& x) { return stock_attention(x, queries, keys, settings); },
        {torch::randn({116, 21}), torch::randn({56, 21}), torch::randn({56, 21}),
         torch::randn(shape)},
        7);
  }
}

TEST_P(Ops, AttentionOverEnoughKeysForIntegers) {
  const Packing packing = Packing::uniform(1, 300);
  const at::Tensor distances = (torch::arange(300) - torch::arange(300).unsqueeze(1)).abs();
  for (const std::optional<int64_t> window : {std::optional<int64_t>(), {10}}) {
    const ops::AttentionSettings settings{.heads = kHeads, .scale = 0.4, .dropout = 0.2};
    expect_match(
        [&](const Inputs& x) {
          ops::AttentionSettings near = settings;
          near.window = window;
          return ops::attention(x[0], x[1], x[2], packing, packing, near);
        },
        [&](const Inputs& x) {
          ops::AttentionSettings masked = settings;
          masked.keep = distances.le(window.value_or(300)).view({1, 1, 300, 300});
          return stock_attention({x[0], x[1], x[2], x[0].new_zeros({1, 1, 1, 1})}, packing, packing,
                                 masked);
        },
        {torch::randn({300, 21}), torch::randn({300, 21}), torch::randn({300, 21})}, 7);
  }
  if (GetParam().isa && precision() == Precision::int16) {
    EXPECT_THAT(trace().kernels(), testing::Contains(testing::HasSubstr("_int16/")));
  }
}

// [1, heads, length, length] from a bias by distance, with the queries `lead` positions on.
at::Tensor by_distance(const at::Tensor& bias, int64_t length, int64_t lead) {
  const at::Tensor places = torch::arange(length);
  const at::Tensor columns = bias.size(1) / 2 + places - places.unsqueeze(1) - lead;
  return bias.index({at::indexing::Slice(), columns.clamp_min(0)}).unsqueeze(0);
}

TEST_P(Ops, CausalAttentionWithABiasByDistance) {
  // Three tiles of queries; and queries that come after keys of a cache.
  const Packing queries = Packing::from_lengths(std::vector<int64_t>{200, 1, 14});
  for (const int64_t lead : {0, 5}) {
    const Packing keys =
        Packing::from_lengths(std::vector<int64_t>{200 + lead, 1 + lead, 14 + lead});
    const ops::AttentionSettings settings{.heads = kHeads, .scale = 0.4, .dropout = 0.2};
    expect_match(
        [&](const Inputs& x) {
          ops::AttentionSettings causal = settings;
          causal.bias = x[3];
          causal.causal = true;
          return ops::attention(x[0], x[1], x[2], queries, keys, causal);
        },
        [&](const Inputs& x) {
          ops::AttentionSettings masked = settings;
          masked.keep = torch::ones({1, 1, 205, 205}, at::kBool).tril(lead);
          return stock_attention({x[0], x[1], x[2], by_distance(x[3], 205, lead)}, queries, keys,
                                 masked);
        },
        {torch::randn({215, 21}), torch::randn({keys.tokens(), 21}),
         torch::randn({keys.tokens(), 21}), torch::randn({kHeads, 411})},
        7);
  }
}

// [sequences, heads, longest queries, longest keys], a score at a time. x[3] on are the terms'
// inputs.
at::Tensor dense_terms(const Inputs& x, const Packing& queries, const Packing& keys,
                       const RelativeTerms& terms) {
  const auto [origin, step, first] = terms.layout;
  at::Tensor dense =
      x[0].new_zeros({queries.sequences(), kHeads, queries.max_length(), keys.max_length()});
  for (int64_t s = 0; s < queries.sequences(); ++s) {
    const int64_t count = keys.length(s) - first;
    const at::Tensor types = terms.key_types.narrow(0, keys.offsets()[s] + first, count);
    for (int64_t i = first; i < queries.length(s); ++i) {
      const int64_t token = queries.offsets()[s] + i;
      const at::Tensor type = terms.query_types[token];
      const at::Tensor same = types.eq(type) | types.lt(0) | type.lt(0);
      const at::Tensor products = x[4].narrow(0, origin + first - step * i, count) * x[3][token];
      const at::Tensor scores = products.unflatten(1, {kHeads, -1}).sum(2).t() +
                                x[5][token].view({kHeads, 2}).index_select(1, same.to(at::kLong));
      dense[s].select(1, i).narrow(1, first, count).copy_(scores);
    }
  }
  return dense;
}

TEST_P(Ops, AttentionWithRelativeTerms) {
  const Packing queries = Packing::from_lengths(std::vector<int64_t>{99, 1, 7});
  const Packing keys = Packing::from_lengths(std::vector<int64_t>{40, 2, 14});
  for (const RelativeLayout layout : {RelativeLayout{196, 2, 1}, {100, 1, 0}}) {
    const ops::AttentionSettings settings{.heads = kHeads,
                                          .scale = 0.3,
                                          .dropout = 0.2,
                                          .relative = {.query_types = torch::randint(-1, 2, {107}),
                                                       .key_types = torch::randint(-1, 2, {56}),
                                                       .layout = layout}};
    expect_match(
        [&](const Inputs& x) {
          ops::AttentionSettings filled = settings;
          filled.relative.queries = x[3];
          filled.relative.positions = x[4];
          filled.relative.type_scores = x[5];
          return ops::attention(x[0], x[1], x[2], queries, keys, filled);
        },
        [&](const Inputs& x) {
          ops::AttentionSettings open = settings;
          open.keep = torch::ones({1, 1, 99, 40}, at::kBool);
          const at::Tensor bias = dense_terms(x, queries, keys, settings.relative) * settings.scale;
          return stock_attention({x[0], x[1], x[2], bias}, queries, keys, open);
        },
        {torch::randn({107, 21}), torch::randn({56, 21}), torch::randn({56, 21}),
         torch::randn({107, 21}), torch::randn({236, 21}), torch::randn({107, 2 * kHeads})},
        10);
  }
}

TEST_P(Ops, ACacheKeepsTokensOfAnySize) {
  expect_kernels_only_in_16_bits();
  const Autocast autocast(precision());
  // [sequences, tokens, width], with a new largest token part of the way through.
  const at::Tensor all = torch::randn({3, 4, 5}) * torch::tensor({1e6, 3e7, 1e9, 1e8}).view({4, 1});
  ops::KeysAndValues cache;
  for (const at::Tensor& token : all.unbind(1)) {
    ops::append_token(cache, token.contiguous(), -token);
  }
  ops::select_sequences(cache, std::vector<int64_t>{2, 2, 0});
  const at::Tensor expected = all.index_select(0, torch::tensor({2, 2, 0})).flatten(0, 1);
  EXPECT_LE((cache.k.widen() / expected - 1).abs().max().item<double>(),
            unit_roundoff(precision()));
  EXPECT_TRUE(cache.v.widen().equal(-cache.k.widen()));
  EXPECT_EQ(cache.packing.max_length(), 4);
}

TEST_P(Ops, ATokenOfZerosDoesNotSetACachesScale) {
  expect_kernels_only_in_16_bits();
  const Autocast autocast(precision());
  ops::KeysAndValues cache;
  for (const double value : {0.0, 0x1p-40, 0.0}) {
    ops::append_token(cache, torch::full({1, 1}, value), torch::full({1, 1}, value));
  }
  EXPECT_TRUE(cache.k.widen().flatten().equal(torch::tensor({0.0F, 0x1p-40F, 0.0F})));
}

MEZZO_ON_EVERY_PATH(Ops);

TEST(Embedding, SumsRepeatedRowsAndSkipsThePaddingRow) {
  const at::Tensor table = torch::randn({4, 2}, at::requires_grad());
  const at::Tensor ids = torch::tensor({2, 0, 2, 1});
  for (const int pass : {1, 2}) {
    const at::Tensor rows = ops::embedding("ids", table, ids, /*padding_id=*/0);
    EXPECT_TRUE(rows.equal(table.index_select(0, ids)));
    rows.sum().backward();
    EXPECT_TRUE(table.grad().select(1, 0).equal(pass * torch::tensor({0.0F, 1.0F, 2.0F, 0.0F})));
  }
}

TEST(CrossEntropy, SumsInFp32) {
  // 8,192 * ln(30,522) is beyond fp16.
  const Autocast autocast(Precision::fp16);
  const Loss loss = cross_entropy(torch::zeros({1, 1}, at::kHalf).expand({8192, 30522}),
                                  torch::zeros({8192}, at::kLong));
  EXPECT_NEAR(loss.sum.item<double>() / static_cast<double>(loss.count), 10.326, 5e-4);
}

TEST(CrossEntropy, OfAWideLayerSumsItsChunksInFp32) {
  // 1,200 rows of 30,522 logits are three chunks.
  const Autocast autocast(Precision::fp16);
  const at::Tensor bias = torch::zeros({30522}, at::requires_grad());
  const Loss loss = linear_cross_entropy(torch::ones({1200, 1}), torch::zeros({30522, 1}), bias,
                                         torch::arange(1200));
  EXPECT_NEAR(loss.sum.item<double>() / static_cast<double>(loss.count), 10.326, 5e-4);
  loss.sum.backward();
  const at::Tensor expected = 1200.0 / 30522 - torch::arange(30522).lt(1200).to(at::kDouble);
  EXPECT_LT(relative_error(bias.grad(), expected), tolerance(Precision::fp16, 1));
}

TEST(CrossEntropy, CountsOnlyTheLabelsItUses) {
  const Loss loss = cross_entropy(torch::zeros({3, 2}), torch::tensor({1, -100, 0}));
  EXPECT_EQ(loss.count, 2);
  EXPECT_NEAR(loss.sum.item<double>(), 2 * std::numbers::ln2, 1e-6);
}

}  // namespace
}  // namespace mezzo::test

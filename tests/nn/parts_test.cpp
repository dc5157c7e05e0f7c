// The public parts of an encoder, against the same written with LibTorch's own operations in fp64.

#include <torch/nn/modules/dropout.h>

#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <vector>

#include "mezzo/nn/attention.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/key_value_cache.h"
#include "mezzo/nn/layer_stack.h"
#include "mezzo/nn/positions.h"
#include "mezzo/nn/rms_norm.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using Inputs = std::vector<at::Tensor>;
using Function = std::function<at::Tensor(const Inputs&)>;

Packing packing_of(const std::vector<int64_t>& lengths) {
  return Packing::from_lengths(lengths);
}

class Parts : public OnEveryPath {
 public:
  // Compares the outputs, and the gradient of each input.
  static void expect_same(const Function& own, const Function& stock, const Inputs& given,
                          int64_t roundings) {
    const auto run = [&](const Function& function, at::ScalarType type) {
      Inputs inputs;
      for (const at::Tensor& x : given) inputs.push_back(x.detach().to(type).requires_grad_());
      const at::Tensor output = function(inputs);
      const at::Tensor slope = torch::arange(output.numel()).sin().view(output.sizes());
      Inputs results = torch::autograd::grad({(output * slope).sum()}, inputs);
      results.push_back(output);
      return results;
    };
    const Inputs expected = run(stock, at::kDouble);
    const Autocast autocast(precision());
    const Inputs actual = run(own, at::kFloat);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(precision(), roundings)) << i;
    }
  }
};

// One sequence at a time, with a whole matrix of scores. x is q, k, v and a bias by distance.
at::Tensor stock_attention(const Inputs& x, const Packing& queries, const Packing& keys,
                           const ScoreOptions& options) {
  Inputs outputs;
  for (int64_t s = 0; s < queries.sequences(); ++s) {
    const auto heads_of = [&](const at::Tensor& all, const Packing& packing) {
      const at::Tensor own = all.narrow(0, packing.offsets()[s], packing.length(s));
      return own.unflatten(1, {options.heads, -1}).transpose(0, 1);
    };
    const at::Tensor key = torch::arange(keys.length(s));
    const at::Tensor distance = key - key.slice(0, -queries.length(s)).unsqueeze(1);
    at::Tensor hidden = distance.abs().gt(options.window.value_or(keys.length(s)));
    if (options.causal) hidden |= distance.gt(0);
    const at::Tensor bias = x[3].index({at::indexing::Slice(), distance + x[3].size(1) / 2});
    const at::Tensor heads =
        at::scaled_dot_product_attention(heads_of(x[0], queries), heads_of(x[1], keys),
                                         heads_of(x[2], keys), bias.masked_fill(hidden, -INFINITY));
    outputs.push_back(heads.transpose(0, 1).flatten(1));
  }
  return at::cat(outputs);
}

// The CPU's tiles have 96 queries.
TEST_P(Parts, AttentionWithAWindowACausalMaskAndABiasByDistance) {
  const Packing queries = packing_of({200, 1, 7, 97});
  const Packing keys = packing_of({200, 1, 30, 130});
  const Inputs x{torch::randn({305, 12}), torch::randn({361, 12}), torch::randn({361, 12}),
                 torch::randn({2, 399})};
  for (const ScoreOptions& options : {ScoreOptions{.heads = 2, .window = 3},
                                      {.heads = 2, .window = 110},
                                      {.heads = 2, .causal = true},
                                      {.heads = 2, .causal = true, .window = 20}}) {
    expect_same(
        [&](const Inputs& in) {
          return attention(in[0], in[1], in[2], queries, keys, options,
                           AttentionMask().with_distance_bias(in[3]));
        },
        [&](const Inputs& in) { return stock_attention(in, queries, keys, options); }, x, 8);
  }
}

TEST_P(Parts, AWindowEqualsTheSameMaskUnderDropout) {
  const Packing packing = packing_of({230});
  const at::Tensor place = torch::arange(230);
  const at::Tensor some = torch::rand({1, 1, 230, 230}).lt(0.3);
  const at::Tensor near = (place - place.unsqueeze(1)).abs().le(2);
  const auto attend = [&](const at::Tensor& keep, std::optional<int64_t> window) {
    return [=](const Inputs& x) {
      torch::manual_seed(1);
      return attention(x[0], x[1], x[2], packing, packing, {.dropout = 0.4, .window = window},
                       AttentionMask::keep(keep));
    };
  };
  expect_same(attend(some, 2), attend(some & near, std::nullopt),
              torch::randn({3, 230, 8}).unbind(), 8);
}

// A tile that was computed and then masked would pass the NaN on.
TEST_P(Parts, AWindowSkipsTheTilesOutsideIt) {
  const Packing packing = packing_of({400});
  const at::Tensor x = torch::randn({400, 8});
  const at::Tensor v = x.clone();
  v[0].fill_(NAN);
  const Autocast autocast(precision());
  const at::Tensor out = attention(x, x, v, packing, packing, {.window = 4});
  EXPECT_TRUE(out[4].isnan().all().item<bool>());
  // The reference has no tiles.
  EXPECT_EQ(out.slice(0, 200).isfinite().all().item<bool>(), GetParam().isa.has_value());
}

// Each pair of columns is a complex number.
at::Tensor stock_rotary(const at::Tensor& x, const at::Tensor& positions, int64_t head_dim) {
  const Inputs halves = x.unflatten(1, {-1, head_dim}).chunk(2, 2);
  const at::Tensor rates =
      (torch::arange(head_dim / 2, at::kDouble) * std::log(1e4) * -2 / head_dim).exp();
  const at::Tensor angles = positions.view({-1, 1, 1}) * rates;
  const at::Tensor turned =
      at::complex(halves[0], halves[1]) * at::polar(at::ones_like(angles), angles);
  return at::cat({at::real(turned), at::imag(turned)}, 2).flatten(1);
}

TEST_P(Parts, RotaryPositions) {
  const at::Tensor positions = torch::tensor({0, 1, 2, 0, 8191});
  for (const int64_t head_dim : {2, 38, 64}) {
    expect_same([&](const Inputs& x) { return Rotary(positions, head_dim)(x[0]); },
                [&](const Inputs& x) { return stock_rotary(x[0], positions, head_dim); },
                {torch::randn({5, 3 * head_dim})}, 1);
  }
}

TEST_P(Parts, TheLastQueriesAloneKeepTheirRotaryPositions) {
  Attention layer(AttentionOptions{.width = 16, .heads = 2, .causal = true, .rotary_base = 1e4});
  layer->to(at::kDouble);
  const at::Tensor x = torch::randn({9, 16}, at::kDouble) * 3;
  const Packing packing = packing_of({5, 4});
  const at::Tensor positions = torch::tensor({0, 1, 2, 3, 4, 0, 1, 2, 3});
  const at::Tensor expected = stock_attention(
      {stock_rotary(layer->query(x), positions, 8), stock_rotary(layer->key(x), positions, 8),
       layer->value(x), x.new_zeros({2, 9})},
      packing, packing, {.heads = 2, .causal = true});

  layer->to(at::kFloat);
  const Autocast autocast(precision());
  const at::Tensor y = x.to(at::kFloat);
  const at::Tensor last = torch::tensor({3, 4, 8});
  EXPECT_LT(relative_error(layer(y, packing), expected), tolerance(precision(), 8));
  EXPECT_LT(relative_error(layer->attend(y.index({last}), packing_of({2, 1}), y, y, packing),
                           expected.index({last})),
            tolerance(precision(), 8));
}

TEST_P(Parts, RmsNormWithItsResidual) {
  RmsNorm norm(10, 0.5);
  norm->weight.detach().normal_();
  const at::Tensor weight = norm->weight.detach().to(at::kDouble);
  expect_same(
      [&](const Inputs& x) {
        const auto [sum, normalized] = norm->sum_and_norm(x[0], x[1]);
        return at::cat({sum, normalized, norm(x[0])});
      },
      [&](const Inputs& x) {
        return at::cat({x[0] + x[1], at::rms_norm(x[0] + x[1], {10}, weight, 0.5),
                        at::rms_norm(x[0], {10}, weight, 0.5)});
      },
      torch::randn({2, 7, 10}).unbind(), 2);
}

TEST_P(Parts, PlainAndGatedFeedForward) {
  for (const bool gated : {false, true}) {
    FeedForward network(FeedForwardOptions{10, 24, Activation::silu, gated, true, 0.5});
    network->eval();
    const auto stock = [](const Linear& layer, const at::Tensor& x) {
      const at::Tensor y = x.mm(layer->weight.detach().to(at::kDouble).t());
      return layer->bias.defined() ? y + layer->bias.detach() : y;
    };
    expect_same([&](const Inputs& x) { return network(x[0]); },
                [&](const Inputs& x) {
                  const at::Tensor gate = at::silu(stock(network->up, x[0]));
                  return stock(network->down, gated ? gate * stock(network->linear, x[0]) : gate);
                },
                {torch::randn({7, 10})}, 8);
  }
}

struct MixedLayer : StackedLayer {
  at::Tensor forward(const at::Tensor& x, double gain) {
    ++calls;
    return x + gain * out(stock_dropout(dropout(in(x), 0.3)));
  }

  Linear in = register_module("in", Linear(8, 8));
  torch::nn::Dropout stock_dropout = register_module("dropout", torch::nn::Dropout(0.3));
  Linear out = register_module("out", Linear(8, 8));
  int calls = 0;
};

TEST_P(Parts, CheckpointingKeepsTheBitsOfALayerWithStockDropout) {
  const auto run = [](bool checkpointed) {
    torch::manual_seed(0);
    LayerStack<MixedLayer> stack(3);
    set_gradient_checkpointing(*stack, checkpointed);
    const Autocast autocast(precision());
    stack->forward(torch::randn({5, 8}), 2.0).square().sum().backward();
    EXPECT_EQ(stack->layers()[1]->calls, checkpointed ? 2 : 1);
    Inputs results{torch::rand({4})};  // The generator goes on from the same place.
    for (const at::Tensor& weight : stack->parameters()) results.push_back(weight.grad().flatten());
    return at::cat(results);
  };
  EXPECT_TRUE(run(true).equal(run(false)));
}

MEZZO_ON_EVERY_PATH(Parts);

TEST(Embedding, LooksUpRowsAndLeavesThePaddingAlone) {
  const Embedding words(
      EmbeddingOptions{.entries = 4, .width = 500, .padding_id = 1, .deviation = 3});
  const at::Tensor rows = words->forward(torch::tensor({3, 1, 3}));
  EXPECT_TRUE(rows[0].equal(words->weight[3]));
  EXPECT_NEAR(rows[0].std().item<double>(), 3, 0.5);
  EXPECT_TRUE(rows[1].eq(0).all().item<bool>());
  rows.sum().backward();
  EXPECT_TRUE(words->weight.grad().select(1, 0).equal(torch::tensor({0.0, 0.0, 0.0, 2.0})));
}

TEST(PartErrors, SayWhatDoesNotFit) {
  const at::Tensor x = torch::ones({3, 4});
  const Packing three = packing_of({3});
  EXPECT_THAT([&] { attention(x, x, x, three, three, {.window = -1}); }, rejects("window", "-1"));
  EXPECT_THAT([&] { attention(x, x, x, three, three, {.heads = 0}); }, rejects("0 heads"));
  EXPECT_THAT(
      [&] { attention(x, x.slice(0, 1), x.slice(0, 1), three, packing_of({2}), {.window = 1}); },
      rejects("3 queries but only 2 keys"));
  EXPECT_THAT([&] { AttentionMask().with_distance_bias(x); }, rejects("2 n - 1"));
  EXPECT_THAT([&] { AttentionMask::additive(x).with_distance_bias(x.t()); }, rejects("joined"));
  EXPECT_THAT([&] { AttentionMask().with_distance_bias(x.t()).with_bias(x); }, rejects("joined"));
  EXPECT_THAT([&] { Rotary(x[0], 3); }, rejects("even"));
  EXPECT_THAT([&] { Rotary(x[0], 4)(x); }, rejects("[4, heads * 4]"));
  EXPECT_THAT([&] { Embedding(0, 4); }, rejects("0 rows"));
  EXPECT_THAT([&] { Embedding(2, 4)(torch::tensor({2})); }, rejects("ids", "value 2"));
  EXPECT_THAT(
      [&] { feed_forward(x, Linear(4, 2), Activation::gelu, Linear(2, 4), 0, Linear(4, 2)); },
      rejects("no bias"));
}

TEST(KeyValueCache, GivesEachTokenItsRowOfCausalAttention) {
  torch::manual_seed(0);
  const std::vector<at::Tensor> qkv = torch::randn({3, 2, 5, 8}).unbind();  // Two sequences of 5.
  const at::Tensor expected =
      at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, /*is_causal=*/true);
  KeyValueCache cache;
  for (int64_t token = 0; token < 5; ++token) {
    // The two swap places at each token, as beams may.
    const auto now = [&](const at::Tensor& x) { return x.select(1, token).roll(token, 0); };
    cache.append(now(qkv[1]), now(qkv[2]));
    const at::Tensor y = cache.attend(now(qkv[0]), Packing::uniform(2, 1), {.causal = true});
    EXPECT_LT(relative_error(y, now(expected)), tolerance(Precision::fp32, 4)) << token;
    cache.select(std::vector<int64_t>{1, 0});
  }
  EXPECT_THROW(cache.append(torch::ones({3, 8}), torch::ones({3, 8})), InputError);
  EXPECT_THROW(KeyValueCache(qkv[1][0], qkv[2][0], Packing::uniform(1, 4)), InputError);
}

TEST(LayerNormOptions, LeaveOutTheBiasOrTheNormalization) {
  const at::Tensor x = torch::tensor({{1.0f, 3.0f}});
  LayerNorm unbiased(LayerNormOptions{.width = 2, .eps = 0, .bias = false});
  EXPECT_EQ(unbiased->parameters().size(), 1);
  EXPECT_TRUE(unbiased(x).allclose(torch::tensor({{-1.0f, 1.0f}})));
  LayerNorm affine(LayerNormOptions{.width = 2, .normalizes = false});
  affine->bias.detach().fill_(1);
  EXPECT_TRUE(affine(x).equal(x + 1));
}

TEST(DistanceBias, KeepsLargeValuesAndTamesFillers) {
  const Autocast autocast(Precision::fp16);
  const Packing two = Packing::uniform(1, 2);
  const auto first_output = [&](float behind, float same, float ahead) {
    const AttentionMask mask =
        AttentionMask().with_distance_bias(torch::tensor({{behind, same, ahead}}));
    const at::Tensor zeros = torch::zeros({2, 1});
    return attention(zeros, zeros, torch::tensor({{0.0f}, {1.0f}}), two, two, {}, mask)[0]
        .item<float>();
  };
  EXPECT_EQ(first_output(0, -3e4, -2e4), 1);
  EXPECT_NEAR(first_output(std::numeric_limits<float>::lowest(), 0, std::log(3.0f)), 0.75, 1e-3);
}

}  // namespace
}  // namespace mezzo::test

// LibTorch's own operations inside a scope, against the same calls in fp64.

#include <ATen/autocast_mode.h>
#include <torch/torch.h>

#include <functional>
#include <limits>
#include <thread>
#include <vector>

#include <optional>
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using Tensors = std::vector<at::Tensor>;
using Function = std::function<at::Tensor(const Tensors&)>;
using Shapes = std::vector<std::vector<int64_t>>;
using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

Tensors random_leaves(const Shapes& shapes, at::ScalarType type) {
  torch::manual_seed(1);
  Tensors leaves;
  for (const auto& shape : shapes) leaves.push_back(torch::randn(shape).to(type).requires_grad_());
  return leaves;
}

// The result, and then each input's gradient. Backward runs outside the scope.
Tensors differentiate(const Function& function, const Tensors& inputs, Precision precision) {
  const at::Tensor result = [&] {
    const Autocast autocast(precision);
    return function(inputs);
  }();
  const at::Tensor weights = torch::randn(result.sizes()).to(result.scalar_type());
  Tensors all = torch::autograd::grad({(result * weights).sum()}, inputs);
  all.insert(all.begin(), result);
  return all;
}

class StockOps : public testing::TestWithParam<Precision> {
 public:
  static void expect_served(const Shapes& shapes, const Function& function,
                            const char* kernel = "matmul/", bool suits_integers = true) {
    const Tensors expected =
        differentiate(function, random_leaves(shapes, at::kDouble), GetParam());
    const kernels::Trace trace;
    const Tensors actual = differentiate(function, random_leaves(shapes, at::kFloat), GetParam());
    EXPECT_EQ(actual[0].scalar_type(), at::kFloat);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(GetParam(), 3))
          << "tensor " << i << " of " << testing::PrintToString(shapes);
    }
    EXPECT_THAT(trace.kernels(), Contains(StartsWith(kernel)));
    EXPECT_THAT(trace.fallbacks(), testing::IsEmpty());
    if (GetParam() != Precision::int16) return;
    EXPECT_EQ(testing::Value(trace.kernels(), Contains(HasSubstr("_int16/"))), suits_integers)
        << testing::PrintToString(shapes);
  }

  struct AttentionForm {
    std::optional<at::Tensor> mask;
    bool causal = false;
    bool grouped = false;
  };

  // A fourth shape is that of a trainable bias.
  static void expect_attention(const Shapes& shapes, const AttentionForm& form) {
    const auto attend = [&](const Tensors& x) {
      std::optional<at::Tensor> mask = x.size() > 3 ? x[3] + 500 : form.mask;
      if (mask && mask->is_floating_point()) mask = mask->to(x[0].scalar_type());
      return at::scaled_dot_product_attention(x[0], x[1], x[2], mask, 0, form.causal, {},
                                              form.grouped);
    };
    expect_served(shapes, attend, "attention_backward/",
                  /*suits_integers=*/shapes[1].end()[-2] >= 96);
  }
};

INSTANTIATE_TEST_SUITE_P(Precisions, StockOps,
                         testing::Values(Precision::fp16, Precision::bf16, Precision::int16));

TEST_P(StockOps, MatmulOfEveryRank) {
  for (const Shapes& shapes : std::vector<Shapes>{{{5, 9}, {9, 7}},
                                                  {{9}, {9, 7}},
                                                  {{5, 9}, {9}},
                                                  {{9}, {3, 9, 7}},
                                                  {{2, 3, 5, 9}, {9, 7}},
                                                  {{5, 9}, {2, 3, 9, 7}},
                                                  {{3, 1, 9}, {3, 9, 7}},
                                                  {{3, 5, 9}, {1, 9, 7}},
                                                  {{2, 1, 5, 9}, {3, 9, 1}}}) {
    expect_served(shapes, [](const Tensors& x) { return x[0].matmul(x[1]); });
  }
}

TEST_P(StockOps, TransposedSlicedAndExpandedOperands) {
  expect_served({{9, 5}, {7, 9}}, [](const Tensors& x) { return x[0].t().mm(x[1].t()); });
  expect_served({{3, 9, 5}, {3, 7, 9}}, [](const Tensors& x) { return x[0].mT().bmm(x[1].mT()); });
  expect_served({{2, 9, 5}, {9, 7}}, [](const Tensors& x) { return x[0].mT().matmul(x[1]); });
  expect_served({{5, 18}, {12, 9}}, [](const Tensors& x) {
    return x[0].slice(1, 0, 18, 2).mm(x[1].slice(0, 2, 11).slice(1, 1, 8));
  });
  expect_served({{1, 9}, {9, 1}},
                [](const Tensors& x) { return x[0].expand({5, 9}).mm(x[1].expand({9, 7})); });
  expect_served({{5, 9}}, [](const Tensors& x) { return x[0].mm(x[0].t()); });
}

TEST_P(StockOps, LinearAndEinsum) {
  const auto linear = [](const Tensors& x) { return at::linear(x[0], x[1], x[2]).relu_(); };
  for (const std::vector<int64_t>& input : Shapes{{9}, {5, 9}, {2, 5, 9}}) {
    expect_served({input, {7, 9}, {7}}, linear);
  }
  expect_served({{2, 5, 3, 8}, {2, 6, 3, 8}},
                [](const Tensors& x) { return at::einsum("bqhd,bkhd->bhqk", x); });
  expect_served({{2, 5, 8}, {8, 3, 4}},
                [](const Tensors& x) { return at::einsum("bqd,dhe->bqhe", x); });
}

TEST_P(StockOps, AddendsAreNeverRounded) {
  expect_served({{5, 1}, {5, 9}, {9, 7}},
                [](const Tensors& x) { return at::addmm(x[0], x[1], x[2], 0.5, -2); });
  for (const float low : {std::numeric_limits<float>::lowest(), -INFINITY}) {
    const at::Tensor mask = torch::tensor({0.0F, low, 0.0F, 0.0F});
    expect_served({{3, 5, 9}, {3, 9, 4}}, [&](const Tensors& x) {
      return at::baddbmm(mask.to(x[0].scalar_type()), x[0], x[1], 1, 0.3).softmax(2);
    });
  }
  expect_served({{3, 5, 9}, {3, 9, 4}}, [](const Tensors& x) {
    return at::baddbmm(x[0].new_full({1}, NAN), x[0], x[1], /*beta=*/0);
  });
}

TEST_P(StockOps, AttentionOfEveryShape) {
  expect_attention({{2, 3, 5, 8}, {2, 3, 7, 8}, {2, 3, 7, 8}}, {});
  expect_attention({{5, 8}, {7, 8}, {7, 4}}, {});
  expect_attention({{2, 5, 8}, {2, 96, 8}, {2, 96, 8}}, {});
  expect_attention({{3, 5, 8}, {1, 7, 8}, {3, 7, 12}}, {});
  expect_attention({{2, 2, 3, 5, 8}, {2, 1, 3, 7, 8}, {2, 2, 3, 7, 8}, {2, 1, 1, 5, 7}}, {});
  expect_attention({{2, 4, 5, 8}, {2, 2, 7, 8}, {2, 2, 7, 8}}, {.grouped = true});
  for (const int64_t keys : {3, 5, 7}) {
    expect_attention({{2, 3, 5, 8}, {2, 3, keys, 8}, {2, 3, keys, 8}}, {.causal = true});
  }
}

TEST_P(StockOps, AttentionWithEveryMask) {
  const Shapes shapes{{2, 3, 5, 8}, {2, 3, 4, 8}, {2, 3, 4, 8}};
  const at::Tensor keep = torch::tensor({{1, 1, 0, 0}, {0, 1, 1, 1}}).view({2, 1, 1, 4}).eq(1);
  expect_attention(shapes, {keep});
  expect_attention(shapes, {keep.expand({2, 3, 5, 4})});
  for (const float low : {-1e4F, std::numeric_limits<float>::lowest(), -INFINITY}) {
    expect_attention(shapes, {torch::zeros({2, 1, 5, 4}).masked_fill(~keep, low)});
  }
  expect_attention({shapes[0], shapes[1], shapes[2], {3, 5, 4}}, {});
}

TEST_P(StockOps, ProductsHaveSecondDerivatives) {
  expect_served({{2, 5, 9}, {7, 9}, {7}, {2, 7, 3}}, [](const Tensors& x) {
    const at::Tensor loss = at::linear(x[0], x[1], x[2]).matmul(x[3]).square().sum();
    const Tensors grads = torch::autograd::grad({loss}, x, {}, {}, /*create_graph=*/true);
    return at::cat({grads[0].flatten(), grads[1].flatten(), grads[2], grads[3].flatten()});
  });
}

TEST(StockScope, RoundsEachViewOfAWeightOnce) {
  const at::Tensor weight = torch::ones({6, 4}, at::requires_grad());
  const at::Tensor x = torch::ones({1, 4});
  const Autocast autocast(Precision::fp16);
  const auto outputs = [&] {
    return at::cat({at::linear(x, weight), x.mm(weight.t()), at::linear(x, weight.slice(0, 2))}, 1);
  };
  outputs();
  const kernels::Trace trace;
  outputs();
  EXPECT_THAT(trace.kernels(), Not(Contains(StartsWith("narrow/"))));

  weight.data().fill_(2);  // Leaves no trace on the tensor.
  EXPECT_TRUE(outputs().eq(8).all().item<bool>());
  {
    const Autocast inner(Precision::fp32);
    at::_foreach_mul_({x.data()}, 3);
  }
  EXPECT_TRUE(outputs().eq(24).all().item<bool>());
}

TEST(StockScope, SeesAWriteToBorrowedMemory) {
  std::vector<float> values(4, 1);
  const at::Tensor x = torch::from_blob(values.data(), {2, 2});
  const Autocast autocast(Precision::fp16);
  EXPECT_EQ(x.mm(x).sum().item<double>(), 8);
  values.assign(4, 2);
  EXPECT_EQ(x.mm(x).sum().item<double>(), 32);
}

TEST(StockScope, LeavesOtherWorkExact) {
  const at::Tensor positions = torch::arange(4096, at::kFloat).unsqueeze(1);
  const at::Tensor rates = torch::rand({1, 8});
  const at::Tensor image = torch::randn({1, 4, 9});
  const at::Tensor filter = torch::randn({3, 4, 2});
  const at::Tensor matrix = torch::randn({6, 6});
  const auto run = [&] {
    torch::manual_seed(0);
    return Tensors{positions.matmul(rates), at::conv1d(image, filter), matrix.matrix_exp(),
                   matrix.to(at::kDouble).mm(matrix.to(at::kDouble)),
                   at::dropout(torch::ones({999}), 0.5, true)};
  };
  const Tensors expected = run();
  const Autocast autocast(Precision::bf16);
  const Tensors actual = run();
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(actual[i].equal(expected[i])) << i;

  at::Tensor elsewhere;
  std::thread([&] { elsewhere = matrix.mm(matrix); }).join();
  EXPECT_LT(relative_error(elsewhere, expected[3]), tolerance(Precision::fp32, 1));
}

TEST(StockScope, BackwardInsideItIsTheSameAsOutside) {
  const at::Tensor x = torch::randn({6, 6}, at::requires_grad());
  const at::Tensor loss = x.mm(x).sin().sum();
  const at::Tensor outside = torch::autograd::grad({loss}, {x}, {}, /*retain_graph=*/true)[0];
  const Autocast autocast(Precision::bf16);
  EXPECT_TRUE(torch::autograd::grad({loss}, {x})[0].equal(outside));
}

TEST(StockScope, WrongShapesGetLibTorchsOwnError) {
  const at::Tensor x = torch::ones({2, 3});
  const Autocast autocast(Precision::fp16);
  const auto says = [](const char* words) {
    return testing::ThrowsMessage<c10::Error>(HasSubstr(words));
  };
  EXPECT_THAT([&] { x.mm(x); }, says("cannot be multiplied"));
  EXPECT_THAT([&] { at::linear(x, x, torch::ones({5})); }, says("size"));
  EXPECT_EQ(x.slice(0, 0, 0).mm(x.t()).sizes(), (at::IntArrayRef{0, 2}));
}

TEST(StockScope, TurnsLibTorchsAutocastOffAndBackOn) {
  const at::Tensor x = torch::ones({2, 2});
  at::autocast::set_autocast_enabled(at::kCPU, true);
  {
    const Autocast autocast(Precision::fp16);
    EXPECT_EQ(x.mm(x).scalar_type(), at::kFloat);
  }
  EXPECT_EQ(x.mm(x).scalar_type(), at::kBFloat16);
  at::autocast::set_autocast_enabled(at::kCPU, false);

  const LogCapture log;
  const Autocast autocast(Precision::fp16);
  at::autocast::set_autocast_enabled(at::kCPU, true);
  EXPECT_EQ(x.mm(x).scalar_type(), at::kBFloat16);
  at::autocast::set_autocast_enabled(at::kCPU, false);
  EXPECT_THAT(log.text(), HasSubstr("PyTorch's own autocast"));
}

}  // namespace
}  // namespace mezzo::test

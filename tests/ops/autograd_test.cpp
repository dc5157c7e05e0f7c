// How an op is joined to LibTorch's autograd.

#include <torch/autograd.h>

#include "ops/linear.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

// The ops bypass parts of autograd for speed. None of that may show.
class Autograd : public testing::Test {
 public:
  at::Tensor loss() const { return ops::linear(x, {{weight}})[0].sum(); }

  const at::Tensor x = torch::tensor({{1.0F, 2.0F}});
  const at::Tensor weight = torch::ones({1, 2}, at::requires_grad());
};

TEST_F(Autograd, GradientsAccumulateInPlace) {
  loss().backward();
  const void* buffer = weight.grad().data_ptr();
  (loss() + loss()).backward();
  EXPECT_TRUE(weight.grad().equal(3 * x));
  EXPECT_EQ(weight.grad().data_ptr(), buffer);
}

TEST_F(Autograd, GradLeavesAccumulatedGradientsAlone) {
  loss().backward();
  EXPECT_TRUE(torch::autograd::grad({loss()}, {weight})[0].equal(x));
  EXPECT_TRUE(weight.grad().equal(x));
}

TEST_F(Autograd, HooksSeeEveryGradient) {
  loss().backward();
  weight.register_hook([](const at::Tensor& grad) { return grad * 10; });
  loss().backward();
  EXPECT_TRUE(weight.grad().equal(11 * x));
}

TEST_F(Autograd, AChangedInputIsNoticed) {
  const at::Tensor result = loss();
  x.mul_(2);
  EXPECT_THROW(result.backward(), c10::Error);
}

TEST_F(Autograd, SecondDerivativesAreRefused) {
  EXPECT_THAT([&] { torch::autograd::grad({loss()}, {weight}, {}, true, true); },
              rejects("create_graph"));
}

}  // namespace
}  // namespace mezzo::test

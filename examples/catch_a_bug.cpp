// Tests a module of your own with mezzo::testing. Its norm comes in a sound form and with a planted
// bug, which changes nothing in fp32.

#include <mezzo/nn/linear.h>
#include <mezzo/testing.h>
#include <torch/nn/module.h>

#include <cstdint>
#include <iostream>

namespace {

enum class Norm : std::uint8_t { sound, buggy };

struct Block : torch::nn::Module {
  explicit Block(Norm kind) : norm(kind) {
    up->bias.detach().fill_(30);  // Pretrained layers often give all their outputs an offset.
  }

  torch::Tensor forward(const torch::Tensor& x) {  // [n, 32] to [n, 32]
    const torch::Tensor hidden = up(x);
    const torch::Tensor mean = hidden.mean(1);
    // The bug: a matrix product rounds its operands, and this difference leaves little else.
    const torch::Tensor variance = norm == Norm::buggy
                                       ? hidden.matmul(hidden.t()).diagonal() / 64 - mean.square()
                                       : hidden.var(1, /*unbiased=*/false);
    return down((hidden - mean.unsqueeze(1)) * variance.rsqrt().unsqueeze(1));
  }

  Norm norm;
  mezzo::Linear up = register_module("up", mezzo::Linear(32, 64));
  mezzo::Linear down = register_module("down", mezzo::Linear(64, 32));
};

class BlockTest : public testing::Test {
 protected:
  BlockTest() { at::manual_seed(0); }

  static torch::Tensor input() { return torch::randn({8, 32}); }
};

TEST_F(BlockTest, AgreesWithFp32) {
  Block block(Norm::sound);
  const torch::Tensor x = input();
  EXPECT_TRUE(mezzo::test::agrees_with_fp32(block, [&] { return block.forward(x); }));
}

TEST_F(BlockTest, HasTheRightGradients) {
  Block block(Norm::sound);
  block.to(torch::kDouble);
  const torch::Tensor x = input().to(torch::kDouble);
  EXPECT_TRUE(mezzo::test::gradients_are_right(block, [&] { return block.forward(x); }));
}

// Nothing becomes NaN: the norm is only wrong, and the block would silently learn worse.
TEST_F(BlockTest, ThePlantedBugIsCaught) {
  Block block(Norm::buggy);
  const torch::Tensor x = input();
  const auto result = mezzo::test::agrees_with_fp32(block, [&] { return block.forward(x); });
  std::cout << result.message() << '\n';
  EXPECT_FALSE(result);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "first layer to drift is 'down'", result.message());
}

}  // namespace

// The CPU's shortcuts to an operand's scale give the bits of the reference, which takes none.

#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "ops/feed_forward.h"
#include "ops/linear.h"
#include "ops/primitives.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

TEST(Rounding, AWeightsLastScaleIsOnlyAGuess) {
  const Format format = format_of(Precision::int16, /*range_scaling=*/true);
  const at::Tensor weight = torch::randn({70, 300}, at::requires_grad());
  for (const double change : {1.0, 1.0, 0x1p20, 0x1p-40, 1.5, 1.5, 0.0}) {
    weight.data().mul_(change);  // Its version stays.
    const c10::NoGradGuard no_grad;
    const Scaled actual = ops::cpu_primitives().quantize(weight, format, {});
    const Scaled expected = ops::reference_primitives().quantize(weight, format, {});
    EXPECT_TRUE(actual.data.equal(expected.data)) << change;
    EXPECT_TRUE(actual.widen().equal(expected.widen())) << change;
  }
}

TEST(Rounding, ARowThatIsLostComesOutAsNan) {
  const at::Tensor x = torch::randn({300, 1100});
  x[3].mul_(0x1p40);
  x[4].zero_();
  for (const Precision precision : {Precision::fp16, Precision::int16}) {
    const Autocast autocast(precision);
    const at::Tensor lost = ops::linear(x, {{torch::randn({20, 1100})}})[0].isnan().all(1);
    EXPECT_EQ(lost.sum().item<int64_t>(), 298);
    EXPECT_FALSE(lost[3].item<bool>() || lost[4].item<bool>());
  }
}

TEST(Rounding, AFeedForwardStepInInt16SurveysAsItWrites) {
  const auto leaf = [](int64_t rows, int64_t cols) {
    return torch::randn({rows, cols}, at::requires_grad());
  };
  const kernels::Trace trace;
  const Autocast autocast(Precision::int16);
  ops::feed_forward(leaf(40, 24),
                    {{leaf(50, 24)}, Activation::gelu, {leaf(24, 50)}, 0, leaf(50, 24)})
      .sum()
      .backward();
  EXPECT_THAT(trace.kernels(), testing::Contains(testing::HasSubstr("_int16/")));
  EXPECT_THAT(trace.kernels(), testing::Not(testing::Contains("late_survey")));
}

TEST(Rounding, AReluSavesOnlyItsOutput) {
  const auto saved_bytes = [](Activation f) {
    const Autocast autocast(Precision::fp16);
    const size_t before = pooled_bytes();
    const at::Tensor y =
        ops::feed_forward(torch::randn({512, 4}), {{torch::randn({256, 4}, at::requires_grad())},
                                                   f,
                                                   {torch::randn({4, 256}, at::requires_grad())}});
    return pooled_bytes() - before;
  };
  constexpr size_t kHiddenBytes = size_t{512} * 256 * 2;
  EXPECT_EQ(saved_bytes(Activation::gelu), 2 * kHiddenBytes);
  EXPECT_EQ(saved_bytes(Activation::relu), kHiddenBytes);
}

}  // namespace
}  // namespace mezzo::test

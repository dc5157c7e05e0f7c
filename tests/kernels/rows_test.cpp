// The kernels that work a row at a time.

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/cpu/activation.h"
#include "kernels/cpu/convert.h"
#include "kernels/cpu/dropout.h"
#include "kernels/cpu/layer_norm.h"
#include "kernels/cpu/softmax.h"
#include "kernels/matrices.h"

namespace mezzo::kernels::test {
namespace {

// For an fp32 result with a dozen roundings or a short sum behind it.
constexpr double kFp32Error = 16 * 0x1p-24;
constexpr DropoutMask kDropout{0.25, 0x123456789ABCDEF};

using Rows = KernelTest;

Exact dropout_factors(int64_t rows, int64_t cols) {
  return Exact::NullaryExpr(
      rows, cols, [](int64_t i, int64_t j) { return kDropout.keeps(i, j) ? kDropout.gain() : 0; });
}

TEST(RangeScale, IsAPowerOfTwoThatPutsTheBoundBelowFp16sLimit) {
  for (const float bound :
       {1e-30F, 1.0F, 1.9999F, 65504.0F, 7e4F, std::numeric_limits<float>::max()}) {
    int exponent = 0;
    EXPECT_EQ(std::frexp(range_scale(bound), &exponent), 0.5F);
    EXPECT_THAT(bound / range_scale(bound),
                testing::AllOf(testing::Ge(0x1p14F), testing::Lt(0x1p15F)));
  }
  EXPECT_EQ(range_scale(0), 1);
  EXPECT_EQ(range_scale(INFINITY), 1);
  EXPECT_TRUE(std::isfinite(1 / range_scale(1e-44F)));
}

TEST_P(Rows, NarrowRoundsAsIeeeDoes) {
  // Every sign, exponent and leading mantissa: ties, subnormals, overflow, infinity and NaN.
  Floats x(2, 1 << 16);
  for (uint32_t i = 0; i < 1U << 16U; ++i) {
    x(0, i) = std::bit_cast<float>(i << 16U | (i % 16) << 12U);
    x(1, i) = std::bit_cast<float>(i << 16U | (i % 5) * 0x3FFFU);
  }
  if (GetParam().isa == Isa::zen4 && dtype() == Dtype::bf16) {
    // Its bf16 instructions are defined to read fp32's subnormals, below 1.2e-38, as zero.
    x = x.unaryExpr([](float v) { return std::fpclassify(v) == FP_SUBNORMAL ? 0 : v; });
  }
  Stored rounded(Floats::Zero(2, x.cols()), dtype());
  narrow(x.data(), 2, x.cols(), rounded.target(), nullptr);
  Floats widened(2, x.cols());
  widen(rounded.operand(), widened.data());

  const Exact expected = Stored(x, dtype()).exact();
  for (const Exact& actual : {rounded.exact(), Exact(widened.cast<double>())}) {
    EXPECT_EQ((actual.array() != expected.array() &&
               !(actual.array().isNaN() && expected.array().isNaN()))
                  .count(),
              0);
  }
  EXPECT_TRUE(ran("narrow") && ran("widen"));
}

TEST_P(Rows, NarrowScalesAndSumsColumns) {
  const Floats x = random(700, 67);
  Stored rounded(Floats::Zero(700, 67), dtype(), scale());
  Floats sums(1, 67);
  narrow(x.data(), 700, 67, rounded.target(), sums.data());
  EXPECT_TRUE(rounded.exact() == Stored(x, dtype(), scale()).exact());
  EXPECT_LT(relative_error(sums, x.cast<double>().colwise().sum()), kFp32Error);
}

TEST_P(Rows, AbsMaxFindsTheLargestAnywhere) {
  for (const int64_t size : {1, 7, 67, 40001}) {
    for (const int64_t at : {int64_t{0}, size / 2, size - 1}) {
      Floats x = random(1, size);
      x(0, at) = -99;
      EXPECT_EQ(abs_max(x.data(), size), 99);
    }
  }
  EXPECT_TRUE(ran("abs_max"));
}

double exact_activation(Activation f, double z) {
  if (f == Activation::relu) return std::max(z, 0.0);
  if (f == Activation::silu) return z / (1 + std::exp(-z));
  if (f == Activation::gelu) return z * std::erfc(-z / std::numbers::sqrt2) / 2;
  return z * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z))) / 2;
}

constexpr std::array kActivations{Activation::gelu, Activation::gelu_tanh, Activation::relu,
                                  Activation::silu};

TEST_P(Rows, ActivationsAndTheirSlopesMatchFp64) {
  const Floats z = 3 * random(300, 67);
  const Floats grad = random(300, 67);
  for (const Activation f : kActivations) {
    Stored out(Floats::Zero(300, 67), dtype(), scale());
    Stored saved = out;
    activate({.f = f,
              .rows = 300,
              .cols = 67,
              .z = z.data(),
              .out = out.target(),
              .saved_z = saved.target()});
    const auto value = [f](double x) { return exact_activation(f, x); };
    const Exact expected = z.cast<double>().unaryExpr(value);
    const Exact limit =
        unit_roundoff(dtype()) * expected.cwiseAbs() + 8 * 0x1p-24 * z.cast<double>().cwiseAbs();
    EXPECT_TRUE(((out.exact() - expected).array().abs() <= limit.array()).all());
    EXPECT_TRUE(saved.exact() == Stored(z, dtype(), scale()).exact());

    Floats sums(1, 67);
    activate_backward({.f = f,
                       .grad = grad.data(),
                       .z = saved.operand(),
                       .grad_z = out.target(),
                       .column_sums = sums.data()});
    const Exact slope = saved.exact().unaryExpr(
        [&](double x) { return (value(x + 1e-7) - value(x - 1e-7)) / 2e-7; });
    const Exact grad_z = slope.cwiseProduct(grad.cast<double>());
    EXPECT_LT(relative_error(out.exact(), grad_z), unit_roundoff(dtype()) + kFp32Error);
    EXPECT_LT(relative_error(sums, grad_z.colwise().sum()), kFp32Error);
  }
  EXPECT_TRUE(ran("activate") && ran("activate_backward"));
}

TEST_P(Rows, ActivationsSaturateAndKeepNan) {
  const Floats z{{1e30F, -1e30F, NAN}};
  const Floats ones = Floats::Ones(1, 3);
  for (const Activation f : kActivations) {
    Floats out(1, 3);
    activate({.f = f, .rows = 1, .cols = 3, .z = z.data(), .out = {out.data()}});
    EXPECT_THAT(std::span(out.data(), 3), testing::ElementsAre(1e30F, 0, testing::IsNan()));
    activate_backward(
        {.f = f, .grad = ones.data(), .z = {z.data(), Dtype::fp32, 1, 3}, .grad_z = {out.data()}});
    EXPECT_THAT(std::span(out.data(), 3), testing::ElementsAre(1, 0, testing::IsNan()));
  }
}

TEST_P(Rows, DropoutDrawsIndependentlyAtItsRate) {
  const Floats ones = Floats::Ones(500, 203);
  Floats out(500, 203);
  dropout(ones.data(), 500, 203, kDropout, out.data());
  EXPECT_LT(relative_error(out, dropout_factors(500, 203)), 0x1p-24);

  // Each mean is of 1e5 draws, so 0.007 is five standard deviations.
  const Exact kept = (out.array() != 0).cast<double>();
  EXPECT_NEAR(kept.mean(), 0.75, 0.007);
  EXPECT_NEAR(kept.leftCols(202).cwiseProduct(kept.rightCols(202)).mean(), 0.75 * 0.75, 0.008);
  EXPECT_NEAR(kept.topRows(499).cwiseProduct(kept.bottomRows(499)).mean(), 0.75 * 0.75, 0.008);
  EXPECT_TRUE(ran("dropout"));
}

TEST_P(Rows, LayerNormMatchesFp64) {
  for (const int64_t cols : {3, 16, 67}) {
    constexpr int64_t kRows = 300;
    const Floats x = random(kRows, cols);
    const Floats residual = random(kRows, cols).array() + 2;
    const Floats weight = random(1, cols);
    const Floats bias = random(1, cols);
    Floats y(kRows, cols);
    Floats inverse_std(kRows, 1);
    Stored normalized(Floats::Zero(kRows, cols), dtype(), scale());
    layer_norm({NormKind::layer, kRows, cols, x.data(), kDropout, residual.data(), weight.data(),
                bias.data(), 0.01F, false, y.data(), nullptr, normalized.target(),
                inverse_std.data()});

    const Exact factors = dropout_factors(kRows, cols);
    const Exact sum = x.cast<double>().cwiseProduct(factors) + residual.cast<double>();
    const Exact centered = sum.colwise() - sum.rowwise().mean();
    const Eigen::VectorXd inverse = (centered.array().square().rowwise().mean() + 0.01).rsqrt();
    const Exact unit = inverse.asDiagonal() * centered;
    const Eigen::RowVectorXd gain = weight.cast<double>();
    EXPECT_LT(relative_error(y, (unit * gain.asDiagonal()).rowwise() + bias.cast<double>().row(0)),
              kFp32Error);
    EXPECT_LT(relative_error(normalized.exact(), unit), unit_roundoff(dtype()) + kFp32Error);

    const Floats grad = random(kRows, cols);
    Floats grad_sum(kRows, cols);
    Floats grad_x(kRows, cols);
    Floats grad_weight(1, cols);
    Floats grad_bias(1, cols);
    layer_norm_backward({NormKind::layer, grad.data(), nullptr, normalized.operand(),
                         inverse_std.data(), weight.data(), kDropout, grad_sum.data(),
                         grad_x.data(), grad_weight.data(), grad_bias.data()});

    // Each row through its Jacobian, (I - (1 1^T + u u^T) / n) / std.
    Exact expected = grad.cast<double>() * gain.asDiagonal();
    const Exact saved = normalized.exact();
    for (int64_t i = 0; i < kRows; ++i) {
      const Exact outer = Exact::Ones(cols, cols) + saved.row(i).transpose() * saved.row(i);
      expected.row(i) *= (Exact::Identity(cols, cols) - outer / cols) * inverse(i);
    }
    EXPECT_LT(relative_error(grad_sum, expected), kFp32Error);
    EXPECT_LT(relative_error(grad_x, expected.cwiseProduct(factors)), kFp32Error);
    EXPECT_LT(relative_error(grad_weight, grad.cast<double>().cwiseProduct(saved).colwise().sum()),
              kFp32Error);
    EXPECT_LT(relative_error(grad_bias, grad.cast<double>().colwise().sum()), kFp32Error);
  }
  EXPECT_TRUE(ran("layer_norm") && ran("layer_norm_backward"));
}

TEST_P(Rows, SoftmaxMatchesFp64AndKeepsNan) {
  Floats scores = 4 * random(5, 37);
  scores(0, 3) = 1e30F;
  scores(1, 3) = -1e30F;
  scores(4, 36) = NAN;
  Stored bias(random(5, 37), dtype(), scale());
  const Exact logits = (0.5 * scores.cast<double>() + bias.exact()).topRows(4);
  Exact expected = (logits.colwise() - logits.rowwise().maxCoeff()).array().exp();
  expected.array().colwise() /= expected.rowwise().sum().array().eval();

  Stored weights(Floats::Zero(5, 37), dtype(), scale());
  softmax({scores.data(), 5, 37, 0.5F, bias.operand(), nullptr, 0, 0, 0, {}, kDropout, 0, 1},
          weights.target());
  EXPECT_LT(relative_error(Floats(scores.topRows(4)), expected), kFp32Error);
  EXPECT_LT(relative_error(Exact(weights.exact().topRows(4)),
                           expected.cwiseProduct(dropout_factors(4, 37))),
            unit_roundoff(dtype()) + kFp32Error);
  EXPECT_TRUE(weights.exact().row(4).array().isNaN().all());
  EXPECT_TRUE(ran("softmax"));
}

MEZZO_ON_EVERY_VARIANT(Rows);

}  // namespace
}  // namespace mezzo::kernels::test

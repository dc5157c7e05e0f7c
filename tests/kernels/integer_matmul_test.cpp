#include <omp.h>

#include <array>
#include <cmath>

#include "kernels/cpu/matmul.h"
#include "kernels/matrices.h"
#include "kernels/switches.h"

namespace mezzo::kernels::test {
namespace {

class IntegerMatmul : public KernelTest {
 public:
  ~IntegerMatmul() override { switches.without_vnni = false; }

  // The bits of `form` choose: a transposed, b transposed, accumulate with a bias, no VNNI.
  static Floats product(const Floats& a, const Floats& b, unsigned form) {
    const auto operand = [](Stored& x, bool transposed) {
      Operand result = transposed ? x.operand().transposed() : x.operand();
      result.as_integers = true;
      return result;
    };
    const bool flips_a = (form & 1U) != 0;
    const bool flips_b = (form & 2U) != 0;
    const bool adds = (form & 4U) != 0;
    switches.without_vnni = (form & 8U) != 0;
    Stored left(flips_a ? Floats(a.transpose()) : a, Dtype::fp16, scale());
    Stored right(flips_b ? Floats(b.transpose()) : b, Dtype::fp16, scale());
    const Floats bias = Floats::Constant(1, b.cols(), 0x1p-12F);
    Floats c = Floats::Constant(a.rows(), b.cols(), adds ? -0x1p-12F : NAN);
    matmul({operand(left, flips_a), operand(right, flips_b), c.data(), b.cols(), adds,
            adds ? bias.data() : nullptr});
    return c;
  }

  // Rounding moves a line by at most 8 / 32,767 of its norm, and so does that of the other line.
  static void check(const Floats& a, const Floats& b, unsigned form) {
    const Exact left = Stored(a, Dtype::fp16, scale()).exact();
    const Exact right = Stored(b, Dtype::fp16, scale()).exact();
    const Exact limit =
        (left.rowwise().norm() * right.colwise().norm() * 0x1.01p-11).array() + 0x1p-34;
    const Exact error = (product(a, b, form).cast<double>() - left * right).cwiseAbs();
    EXPECT_TRUE((error.array() <= limit.array()).all())
        << std::format("{} x {} x {}, form {}", a.rows(), b.cols(), a.cols(), form);
  }
};

TEST_P(IntegerMatmul, MatchesFp64) {
  for (unsigned form = 0; form < 16; ++form) {
    const int64_t k = random_size(70);
    check(random(32 + random_size(40), k), random(k, random_size(70)), form);
  }
  for (const auto [m, n, k] : {std::array<int64_t, 3>{49, 35, 771}, {33, 789, 5}, {53, 65, 257}}) {
    for (const unsigned form : {0U, 13U, 14U, 3U}) check(random(m, k), random(k, n), form);
  }
  EXPECT_TRUE(ran("paired_int16"));
  switches.without_vnni = false;
  EXPECT_EQ(ran("vnni_int16"), uses_vnni());
}

// A sum is largest for a line and itself. Row i has n equal terms, so that all round the same way.
TEST_P(IntegerMatmul, NoSumOverflows) {
  constexpr int64_t kTerms = 256;
  for (const float size : {65504 * scale(), 0x1p-24F * scale(), 0.7F}) {
    Floats lines = Floats::Zero(kTerms, kTerms);
    for (int64_t i = 0; i < kTerms; ++i)
      lines.row(i).head(i + 1).setConstant(i % 2 == 0 ? size : -size);
    for (const unsigned form : {0U, 11U}) {
      const Floats c = product(lines, lines.transpose(), form);
      const double square =
          std::pow(Stored(lines.topLeftCorner(1, 1), Dtype::fp16, scale()).exact()(0, 0), 2);
      for (int64_t i = 0; i < kTerms; ++i) {
        EXPECT_NEAR(c(i, i) / square / static_cast<double>(i + 1), 1, 0x1.01p-11) << i;
      }
    }
  }
  for (unsigned form = 0; form < 4; ++form) {
    const Floats spiky = random(40, kTerms).array().cube() / 4;
    check(spiky, spiky.transpose(), form);
  }
}

TEST_P(IntegerMatmul, ATermThatTheOtherOperandUndoesKeepsTheProductInFloats) {
  Floats a = random(40, 300) / 1024;
  Floats b = random(300, 20);
  a.col(299) *= 1024;
  b.row(299) /= 1024;
  const Exact exact =
      Stored(a, Dtype::fp16, scale()).exact() * Stored(b, Dtype::fp16, scale()).exact();
  for (unsigned form = 0; form < 4; ++form)
    EXPECT_LT(relative_error(product(a, b, form), exact), 300 * 0x1p-24);
  EXPECT_FALSE(ran("vnni_int16") || ran("paired_int16"));
}

TEST_P(IntegerMatmul, WhatIsNotFiniteSpoilsItsOwnLinesAlone) {
  for (const float bad : {INFINITY, -INFINITY, NAN}) {
    Floats a = random(40, 300);
    Floats b = random(300, 20);
    a(3, 299) = b(299, 17) = bad;
    a.row(5).setZero();
    for (const unsigned form : {0U, 3U, 9U}) {
      const Floats c = product(a, b, form);
      EXPECT_EQ(c.array().isFinite().count(), 39 * 19);
      EXPECT_TRUE(c.row(3).array().isNaN().all() && c.col(17).array().isNaN().all());
      EXPECT_EQ(c(5, 0), 0);
    }
  }
}

TEST_P(IntegerMatmul, BitsDependNeitherOnTheThreadsNorOnVnni) {
  const Floats a = random(200, 600);
  const Floats b = random(600, 200);
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Floats alone = product(a, b, 0);
  omp_set_num_threads(3);
  EXPECT_TRUE(product(a, b, 8) == alone);
  omp_set_num_threads(threads);
}

INSTANTIATE_TEST_SUITE_P(Variants, IntegerMatmul, testing::ValuesIn(fp16_variants()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace mezzo::kernels::test

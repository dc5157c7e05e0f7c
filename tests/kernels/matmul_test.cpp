#include "kernels/cpu/matmul.h"

#include <omp.h>

#include <array>
#include <cmath>

#include "kernels/matrices.h"

namespace mezzo::kernels::test {
namespace {

class Matmul : public KernelTest {
 public:
  ~Matmul() override { force_matmul_engine(std::nullopt); }

  // The bits of `form` choose: a transposed, b transposed, accumulate, bias.
  void check(int64_t m, int64_t n, int64_t k, unsigned form) {
    const bool transpose_a = (form & 1U) != 0;
    const bool transpose_b = (form & 2U) != 0;
    const bool accumulate = (form & 4U) != 0;
    const bool with_bias = (form & 8U) != 0;
    Stored a(transpose_a ? random(k, m) : random(m, k), dtype(), transpose_a ? 4 : scale());
    Stored b(transpose_b ? random(n, k) : random(k, n), dtype(), with_bias ? 0.5F : scale());
    const Exact exact_a = transpose_a ? Exact(a.exact().transpose()) : a.exact();
    const Exact exact_b = transpose_b ? Exact(b.exact().transpose()) : b.exact();
    const Floats bias = random(1, n);
    const Floats before = random(m, n + 3);  // The last columns must stay as they are.

    Exact expected = exact_a * exact_b;
    if (accumulate) expected += before.leftCols(n).cast<double>();
    if (with_bias) expected.rowwise() += bias.cast<double>().row(0);
    // The worst case of an fp32 sum of k + 2 terms, each of the last two below 8.
    const Exact limit = ((exact_a.cwiseAbs() * exact_b.cwiseAbs()).array() + 16) *
                        static_cast<double>(k + 2) * 0x1p-24;

    for (const MatmulEngine engine : matmul_engines()) {
      SCOPED_TRACE(std::format("{}: {} x {} x {}, form {}", to_string(engine), m, n, k, form));
      force_matmul_engine(engine);
      Floats c = before;
      if (!accumulate) c.leftCols(n).setConstant(NAN);
      matmul({transpose_a ? a.operand().transposed() : a.operand(),
              transpose_b ? b.operand().transposed() : b.operand(), c.data(), n + 3, accumulate,
              with_bias ? bias.data() : nullptr});
      EXPECT_TRUE(((c.leftCols(n).cast<double>() - expected).array().abs() <= limit.array()).all());
      EXPECT_TRUE(c.rightCols(3) == before.rightCols(3));
    }
  }
};

TEST_P(Matmul, MatchesFp64OnRandomSizes) {
  for (unsigned form = 0; form < 32; ++form)
    check(random_size(40), random_size(70), random_size(40), form);
  EXPECT_TRUE(ran("packed_matmul"));
  EXPECT_EQ(ran("paired_bf16"), GetParam().isa == Isa::zen4 && dtype() == Dtype::bf16);
  for (const MatmulEngine engine : matmul_engines()) {
    EXPECT_TRUE(traced(std::format("matmul/{0}/{1}/{1}", to_string(engine), to_string(dtype()))));
  }
}

TEST_P(Matmul, MatchesFp64AcrossBlocksAndOnEdges) {
  constexpr std::array<std::array<int64_t, 3>, 9> kSizes{{{1, 1, 1},
                                                          {1, 33, 5},
                                                          {13, 1, 5},
                                                          {7, 9, 1},
                                                          {3, 4, 0},
                                                          {199, 17, 9},
                                                          {7, 389, 6},
                                                          {49, 35, 771},
                                                          {53, 65, 257}}};
  for (const auto [m, n, k] : kSizes) {
    for (const unsigned form : {0U, 13U, 14U, 3U}) check(m, n, k, form);
  }
}

TEST_P(Matmul, FewRowsTakeTheThinKernel) {
  for (const int64_t rows : {1, 3, 7, 16}) {
    for (const unsigned form : {2U, 14U}) check(rows, 70, 259, form);
  }
  EXPECT_TRUE(ran("thin_matmul"));
  EXPECT_FALSE(ran("packed_matmul"));
}

TEST_P(Matmul, AnInfiniteOperandReachesTheResult) {
  for (const MatmulEngine engine : matmul_engines()) {
    force_matmul_engine(engine);
    Floats values = Floats::Ones(10, 10);
    values(1, 1) = values(9, 9) = INFINITY;
    Stored x(values, dtype());
    for (const Operand& operand : {x.operand(), x.operand().transposed()}) {
      Floats c(10, 10);
      matmul({operand, operand, c.data()});
      EXPECT_EQ(c.array().isInf().count(), 10 * 10 - 8 * 8) << to_string(engine);
    }
  }
}

TEST_P(Matmul, FindsItsLargestResult) {
  for (const auto [m, n, k] : {std::array<int64_t, 3>{2, 9, 300}, {101, 790, 300}, {50, 3, 0}}) {
    Stored a(random(m, k), dtype());
    Stored b(random(n, k), dtype());
    const Floats bias = random(1, n);
    for (const MatmulEngine engine : matmul_engines()) {
      force_matmul_engine(engine);
      Floats c(m, n);
      Maximum largest;
      matmul({a.operand(), b.operand().transposed(), c.data(), n, false, bias.data(), &largest});
      EXPECT_EQ(largest.value(), c.cwiseAbs().maxCoeff()) << to_string(engine);
    }
  }
}

TEST_P(Matmul, PackedBitsDoNotDependOnTheThreadCount) {
  force_matmul_engine(MatmulEngine::packed);
  Stored a(random(400, 600), dtype());
  Stored b(random(600, 200), dtype());
  const int threads = omp_get_max_threads();
  std::array<Floats, 2> results{Floats(400, 200), Floats(400, 200)};
  for (const int i : {0, 1}) {
    omp_set_num_threads(1 + 2 * i);
    matmul({a.operand(), b.operand(), results.at(i).data()});
  }
  omp_set_num_threads(threads);
  EXPECT_TRUE(results[0] == results[1]);
}

MEZZO_ON_EVERY_VARIANT(Matmul);

}  // namespace
}  // namespace mezzo::kernels::test

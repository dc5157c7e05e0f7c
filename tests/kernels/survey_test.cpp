#include "kernels/cpu/survey.h"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/cpu/activation.h"
#include "kernels/cpu/convert.h"
#include "kernels/matrices.h"

namespace mezzo::kernels::test {
namespace {

// One tile, several of each kind, and more columns than one tile may have.
constexpr std::array<std::pair<int64_t, int64_t>, 6> kShapes{
    {{2, 2}, {17, 33}, {256, 64}, {530, 275}, {3, 2100}, {600, 5}}};

// x is [lines, terms].
void expect_sizes_of_lines(const Exact& x, const uint16_t* words) {
  const SurveyLayout layout(x.rows(), x.cols());
  const int64_t step = block_terms(x.cols());
  ASSERT_LE(step, 256);
  for (int64_t block = 0; block * step < x.cols(); ++block) {
    for (int64_t line = 0; line < x.rows(); ++line) {
      const Exact terms = x.block(line, block * step, 1, std::min(step, x.cols() - block * step));
      const double peak = terms.cwiseAbs().maxCoeff();
      const double least = std::max(peak, terms.norm() * 32'767 / 46'300);
      const double limit =
          Eigen::numext::bit_cast<Eigen::bfloat16>(words[layout.limits(block) + line]);
      ASSERT_EQ(static_cast<double>(
                    Eigen::numext::bit_cast<Eigen::half>(words[layout.peaks(block) + line])),
                peak);
      ASSERT_GE(limit, least * (1 - 256 * 0x1p-24));
      ASSERT_LE(limit, least * (1 + 0x1.01p-7));
    }
  }
}

// A matrix for a kernel to write and survey.
class Surveyed {
 public:
  Surveyed(int64_t rows, int64_t cols)
      : values_(Floats::Zero(rows, cols), Dtype::fp16, kScale),
        words_(survey_words(rows, cols) + 1, kUnwritten) {}

  Narrowed target() { return {values_.target().data, Dtype::fp16, kScale, words_.data()}; }
  Operand operand() { return values_.operand(); }
  Exact exact() const { return values_.exact(); }

  void expect_described_by(const Survey& survey) const {
    const Exact stored = values_.exact() / kScale;
    expect_sizes_of_lines(stored, survey.of_rows);
    expect_sizes_of_lines(stored.transpose(), survey.of_cols);
  }

  void expect_surveyed() {
    expect_described_by(survey_at(words_.data(), operand().rows, operand().cols));
    EXPECT_EQ(words_.back(), kUnwritten);
  }

 private:
  static constexpr float kScale = 0x1p-9F;
  static constexpr uint16_t kUnwritten = 0xFFFF;

  Stored values_;
  std::vector<uint16_t> words_;
};

using Surveys = KernelTest;

TEST_P(Surveys, NarrowDescribesTheRoundedValues) {
  for (const auto& [rows, cols] : kShapes) {
    Floats x = random(rows, cols);
    x.row(1) *= 0x1p-32F;  // Subnormal in fp16, where rounding can double a value.
    Surveyed rounded(rows, cols);
    Floats sums(1, cols);
    EXPECT_EQ(narrow(x.data(), rows, cols, rounded.target(), sums.data()).largest,
              x.cwiseAbs().maxCoeff());
    EXPECT_TRUE(rounded.exact() == Stored(x, dtype(), scale()).exact());
    EXPECT_LT(relative_error(sums, x.cast<double>().colwise().sum()), 32 * 0x1p-24);
    rounded.expect_surveyed();

    std::vector<uint16_t> storage;
    rounded.expect_described_by(
        surveyed(rounded.operand().transposed(), storage).transposed().survey);
  }
}

TEST_P(Surveys, AnActivationDescribesItsOutputAndItsGradients) {
  constexpr DropoutMask kDropsHalf{0.5, 7};
  for (const auto& [rows, cols] : kShapes) {
    Stored z(random(rows, cols), Dtype::fp16);
    Stored linear(random(rows, cols), Dtype::fp16);
    const Floats wide_z = z.exact().cast<float>();
    const Floats wide_linear = linear.exact().cast<float>();
    const Exact gate = Exact::NullaryExpr(rows, cols, [&](int64_t i, int64_t j) {
      return wide_z(i, j) > 0 && kDropsHalf.keeps(i, j) ? 2.0 : 0.0;
    });
    const auto expect_product = [&](Surveyed& actual, const Exact& first, const Exact& second) {
      const Exact expected = gate.cwiseProduct(first).cwiseProduct(second);
      EXPECT_LE((actual.exact() - expected).norm(), unit_roundoff(dtype()) * expected.norm());
      actual.expect_surveyed();
    };

    Surveyed out(rows, cols);
    activate({Activation::relu, rows, cols, wide_z.data(), wide_linear.data(), kDropsHalf,
              out.target()});
    expect_product(out, z.exact(), linear.exact());

    const Floats grad = random(rows, cols);
    Surveyed grad_z(rows, cols);
    Surveyed grad_linear(rows, cols);
    Floats sums(1, cols);
    activate_backward({Activation::relu, grad.data(), z.operand(), linear.operand(), kDropsHalf,
                       grad_z.target(), grad_linear.target(), sums.data()});
    expect_product(grad_z, grad.cast<double>(), linear.exact());
    expect_product(grad_linear, grad.cast<double>(), z.exact());
    const Exact exact_sums =
        gate.cwiseProduct(grad.cast<double>()).cwiseProduct(linear.exact()).colwise().sum();
    EXPECT_LE((sums.cast<double>() - exact_sums).norm(), 32 * 0x1p-24 * exact_sums.norm());
  }
}

INSTANTIATE_TEST_SUITE_P(Variants, Surveys, testing::ValuesIn(fp16_variants()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace mezzo::kernels::test

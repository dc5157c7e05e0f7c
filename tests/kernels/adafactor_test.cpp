#include "kernels/cpu/adafactor.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

constexpr AdafactorConstants kConstants{.grad_factor = 0.3, .step_size = 0.01, .eps = 1e-30};
constexpr double kBeta2 = 0.7;

struct Stack {
  // Gradients are about `size`, and zero in rows 3 to 8 of every 16. The moments are those of
  // gradients of about `earlier_size`.
  Stack(const std::array<int64_t, 3>& shape, float size, double earlier_size, double weight_factor)
      : matrices(shape[0]), rows(shape[1]), cols(shape[2]), decay(weight_factor) {
    std::mt19937 generator(static_cast<unsigned>(rows * cols));
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (int64_t i = 0; i < matrices * rows * cols; ++i) {
      const int64_t row = i / cols % 16;
      weight.push_back(uniform(generator));
      grad.push_back(row >= 3 && row <= 8 ? 0 : size * uniform(generator));
    }
    const auto moment = [&] { return earlier_size * earlier_size * (1.5 + uniform(generator)); };
    row_moment.resize(matrices * rows);
    column_moment.resize(matrices * cols);
    std::ranges::generate(row_moment, moment);
    std::ranges::generate(column_moment, moment);
  }

  bool operator==(const Stack&) const = default;

  int64_t matrices, rows, cols;
  double decay;
  std::vector<float> weight, grad;
  std::vector<double> row_moment, column_moment;
};

// A scalar, a vector, ragged stacks, and three bands in each of two matrices.
std::vector<Stack> make_stacks(float size, double earlier_size) {
  std::vector<Stack> stacks;
  for (const std::array<int64_t, 3>& shape : std::vector<std::array<int64_t, 3>>{
           {1, 1, 1}, {1, 1, 45}, {1, 19, 1}, {5, 3, 7}, {2, 131, 515}, {1, 22, 16}}) {
    stacks.emplace_back(shape, size, earlier_size, stacks.size() % 2 == 0 ? 1 : 0.9);
  }
  return stacks;
}

void run_kernel(std::vector<Stack>& stacks, int threads) {
  std::vector<AdafactorTensor> tensors;
  tensors.reserve(stacks.size());
  for (Stack& s : stacks) {
    tensors.push_back({s.matrices, s.rows, s.cols, s.weight.data(), s.grad.data(),
                       s.row_moment.data(), s.column_moment.data(), kBeta2, s.decay});
  }
  const int before = omp_get_max_threads();
  omp_set_num_threads(threads);
  adafactor(tensors, kConstants);
  omp_set_num_threads(before);
}

// The header's formulas, an element at a time.
void run_formulas(Stack& s) {
  const auto size = static_cast<int64_t>(s.grad.size());
  const auto column_of = [&](int64_t i) { return i / (s.rows * s.cols) * s.cols + i % s.cols; };
  for (double& moment : s.row_moment) moment *= kBeta2;
  for (double& moment : s.column_moment) moment *= kBeta2;
  for (int64_t i = 0; i < size; ++i) {
    const double g = s.grad[i] * kConstants.grad_factor;
    const double share = (1 - kBeta2) * (g * g + kConstants.eps);
    s.row_moment[i / s.cols] += share / static_cast<double>(s.cols);
    s.column_moment[column_of(i)] += share / static_cast<double>(s.rows);
  }
  std::vector<double> row_means(s.matrices);
  for (int64_t row = 0; row < s.matrices * s.rows; ++row) {
    row_means[row / s.rows] += s.row_moment[row] / static_cast<double>(s.rows);
  }
  std::vector<double> u(size);
  for (int64_t i = 0; i < size; ++i) {
    const double variance =
        s.row_moment[i / s.cols] * s.column_moment[column_of(i)] / row_means[i / (s.rows * s.cols)];
    u[i] = s.grad[i] * kConstants.grad_factor / std::sqrt(variance);
  }
  const double rms =
      std::sqrt(std::inner_product(u.begin(), u.end(), u.begin(), 0.0) / static_cast<double>(size));
  for (int64_t i = 0; i < size; ++i) {
    s.weight[i] = static_cast<float>(s.weight[i] * s.decay -
                                     kConstants.step_size * u[i] / std::max(1.0, rms));
  }
}

// How many elements are not within `tolerance` of the expected one, relative to it.
template <class T>
int64_t misses(const std::vector<T>& actual, const std::vector<T>& expected, double tolerance) {
  int64_t count = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    count += std::abs(actual[i] - expected[i]) <= tolerance * std::abs(expected[i]) ? 0 : 1;
  }
  return count;
}

class AdafactorKernel : public testing::TestWithParam<Isa> {
 public:
  AdafactorKernel() { force_isa(GetParam()); }
  ~AdafactorKernel() override { force_isa(std::nullopt); }
};

INSTANTIATE_TEST_SUITE_P(Isas, AdafactorKernel, testing::ValuesIn(supported_isas()),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST_P(AdafactorKernel, FollowsItsFormulasOverTheWholeRangeOfFp32) {
  const Trace trace;
  // The update is clipped where the gradient is larger than the earlier ones.
  for (const auto& [size, earlier_size] : {std::pair(1.0f, 1.0), {3e38f, 0}, {1e-15f, 0}}) {
    std::vector<Stack> actual = make_stacks(size, earlier_size);
    std::vector<Stack> expected = actual;
    run_kernel(actual, 1);
    for (size_t i = 0; i < expected.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "size " << size << ", tensor " << i);
      run_formulas(expected[i]);
      // Both round a weight once. A moment is a sum of 515 doubles at most.
      constexpr double kSum = 515 * std::numeric_limits<double>::epsilon();
      EXPECT_EQ(misses(actual[i].weight, expected[i].weight, 0x1p-23), 0);
      EXPECT_EQ(misses(actual[i].row_moment, expected[i].row_moment, kSum), 0);
      EXPECT_EQ(misses(actual[i].column_moment, expected[i].column_moment, kSum), 0);
    }
  }
  EXPECT_THAT(trace.kernels(),
              testing::ElementsAre("adafactor/" + std::string(to_string(GetParam()))));
}

TEST_P(AdafactorKernel, GivesTheSameBitsOnAnyNumberOfThreads) {
  std::vector<Stack> one = make_stacks(1, 0.01);
  one.insert(one.begin(), 4, one[4]);  // Two groups on one thread, and one on three.
  std::vector<Stack> three = one;
  run_kernel(one, 1);
  run_kernel(three, 3);
  EXPECT_TRUE(one == three);
}

}  // namespace
}  // namespace mezzo::kernels

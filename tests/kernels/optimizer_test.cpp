#include "kernels/cpu/optimizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/threads.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

using Tensors = std::vector<std::vector<float>>;

constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

// Empty, under a vector, ragged, exactly one piece, and several pieces with a tail.
constexpr std::array<size_t, 6> kSizes = {0, 1, 7, 45, 32768, 70001};

Tensors random_tensors(unsigned seed, float low, float high) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  Tensors tensors;
  for (const size_t size : kSizes) {
    std::ranges::generate(tensors.emplace_back(size), [&] { return uniform(generator); });
  }
  return tensors;
}

std::vector<std::span<float>> spans(Tensors& tensors) {
  return {tensors.begin(), tensors.end()};
}

// The largest |actual - expected(tensor, element)|; NaN if any is.
template <class Expected>
double worst_error(const Tensors& actual, const Expected& expected) {
  double worst = 0;
  for (size_t t = 0; t < actual.size(); ++t) {
    for (size_t i = 0; i < actual[t].size(); ++i) {
      const double error = std::abs(actual[t][i] - expected(t, i));
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

class OptimizerKernel : public testing::TestWithParam<Isa> {
 public:
  OptimizerKernel() { force_isa(GetParam()); }
  ~OptimizerKernel() override { force_isa(std::nullopt); }

  void expect_ran(const std::string& kernel) const {
    EXPECT_THAT(trace_.kernels(),
                testing::ElementsAre(kernel + '/' + std::string(to_string(GetParam()))));
  }

 private:
  Trace trace_;
};

INSTANTIATE_TEST_SUITE_P(Isas, OptimizerKernel, testing::ValuesIn(supported_isas()),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST_P(OptimizerKernel, MagnitudesNeitherOverflowNorUnderflow) {
  for (const float size : {1e-30f, 1.0f, 1e38f}) {
    Tensors tensors = random_tensors(1, -size, size / 2);
    const std::vector<Magnitude> found = magnitudes(spans(tensors));
    ASSERT_EQ(found.size(), tensors.size());
    for (size_t t = 0; t < tensors.size(); ++t) {
      float max_abs = 0;
      double sum = 0;
      for (const float value : tensors[t]) {
        max_abs = std::max(max_abs, std::abs(value));
        sum += static_cast<double>(value) * value;
      }
      EXPECT_EQ(found[t].max_abs, max_abs);
      EXPECT_NEAR(found[t].sum_of_squares, sum, sum * static_cast<double>(kSizes[t]) * 0x1p-52);
    }
  }
  expect_ran("magnitudes");
}

TEST_P(OptimizerKernel, MagnitudesFindOneBadElementAnywhere) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    for (const size_t position : {0, 11, 32767, 32768, 70000}) {
      Tensors tensors = {{1, 2}, std::vector<float>(70001, 1)};
      tensors[1][position] = bad;
      const std::vector<Magnitude> found = magnitudes(spans(tensors));
      EXPECT_EQ(found[0].sum_of_squares, 5);
      EXPECT_FALSE(std::isfinite(found[1].sum_of_squares)) << bad << " at " << position;
    }
  }
}

TEST_P(OptimizerKernel, MagnitudesDoNotDependOnTheThreadCount) {
  Tensors tensors = random_tensors(2, -1, 1);
  std::array<double, 2> serial{};  // A kernel inside a task runs on one thread.
  parallel_for(2,
               [&](int64_t i) { serial.at(i) = magnitudes(spans(tensors)).back().sum_of_squares; });
  EXPECT_EQ(magnitudes(spans(tensors)).back().sum_of_squares, serial[0]);
}

TEST_P(OptimizerKernel, RescaleByAPowerOfTwoIsExact) {
  const Tensors before = random_tensors(3, -1, 1);
  Tensors after = before;
  rescale(spans(after), 0.125f);
  EXPECT_EQ(worst_error(after, [&](size_t t, size_t i) { return before[t][i] / 8.0; }), 0);
  expect_ran("rescale");
}

TEST_P(OptimizerKernel, SgdMatchesFp64) {
  const Tensors before = random_tensors(4, -1, 1);
  const Tensors grads = random_tensors(5, -64, 64);
  Tensors weights = before;
  std::vector<SgdTensor> tensors;
  tensors.reserve(weights.size());
  for (size_t t = 0; t < weights.size(); ++t)
    tensors.push_back({weights[t], grads[t].data(), 0.75f});
  sgd(tensors, 1.0f / 64, 0.25f);

  const auto expected = [&](size_t t, size_t i) {
    return before[t][i] * 0.75 - grads[t][i] / 256.0;
  };
  EXPECT_LE(worst_error(weights, expected), kEpsilon);
  expect_ran("sgd");
}

TEST_P(OptimizerKernel, AdamWMatchesFp64) {
  const Tensors old_weights = random_tensors(6, -1, 1);
  const Tensors old_means = random_tensors(7, -1, 1);
  const Tensors old_variances = random_tensors(8, 0.25, 1);
  const Tensors grads = random_tensors(9, -64, 64);
  Tensors weights = old_weights;
  Tensors means = old_means;
  Tensors variances = old_variances;
  std::vector<AdamWTensor> tensors;
  tensors.reserve(weights.size());
  for (size_t t = 0; t < weights.size(); ++t) {
    tensors.push_back(
        {weights[t], grads[t].data(), means[t].data(), variances[t].data(), 0.75f, 0.25f, 1.5f});
  }
  adamw(tensors, 1.0f / 64, {.beta1 = 0.9, .beta2 = 0.99, .eps = 0.01});

  const auto mean = [&](size_t t, size_t i) {
    return 0.9 * old_means[t][i] + 0.1 * grads[t][i] / 64;
  };
  const auto variance = [&](size_t t, size_t i) {
    return 0.99 * old_variances[t][i] + 0.01 * std::pow(grads[t][i] / 64, 2);
  };
  const auto weight = [&](size_t t, size_t i) {
    return 0.75 * old_weights[t][i] - 0.25 * mean(t, i) / (1.5 * std::sqrt(variance(t, i)) + 0.01);
  };
  // Every term is about 1 at most, and a result takes a few roundings of half an epsilon.
  EXPECT_LE(worst_error(means, mean), 2 * kEpsilon);
  EXPECT_LE(worst_error(variances, variance), 2 * kEpsilon);
  EXPECT_LE(worst_error(weights, weight), 4 * kEpsilon);
  expect_ran("adamw");
}

TEST_P(OptimizerKernel, AdamWMomentsDecayToZeroAndAnIdleWeightOnlyDecays) {
  for (const float decay : {1.0F, 0.5F}) {
    const std::vector<float> grad(64);
    std::vector<float> weight(64, 0x1p100F);
    std::vector<float> mean(64);
    std::vector<float> variance(64);
    mean[40] = variance[40] = 1e-37F;
    const std::array<AdamWTensor, 1> tensors{
        {{weight, grad.data(), mean.data(), variance.data(), decay, 0.25F, 1}}};
    for (int step = 0; step < 30; ++step) adamw(tensors, 1, {0.9, 0.9, 1e-8});
    EXPECT_THAT(mean, testing::Each(0));
    EXPECT_THAT(variance, testing::Each(0));
    EXPECT_THAT(weight, testing::Each(decay == 1 ? 0x1p100F : 0x1p70F));
  }
}

}  // namespace
}  // namespace mezzo::kernels

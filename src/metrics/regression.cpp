#include "mezzo/metrics/regression.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "metrics/counts.h"

namespace mezzo::metrics {
namespace {

using Values = std::vector<double>;

bool has_nan(const Values& values) {
  return std::ranges::any_of(values, [](double value) { return std::isnan(value); });
}

// Not a variance of 0: the mean of equal values may round away from them.
bool is_constant(const Values& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

double mean(const Values& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double correlation(const Values& x, const Values& y) {
  if (is_constant(x) || is_constant(y)) return kUndefined;
  const double x_mean = mean(x);
  const double y_mean = mean(y);
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    xx += (x[i] - x_mean) * (x[i] - x_mean);
    xy += (x[i] - x_mean) * (y[i] - y_mean);
    yy += (y[i] - y_mean) * (y[i] - y_mean);
  }
  return std::clamp(xy / std::sqrt(xx) / std::sqrt(yy), -1.0, 1.0);
}

Values ranks(const Values& values) {
  Values sorted = values;
  std::ranges::sort(sorted);
  Values result;
  result.reserve(values.size());
  for (const double value : values) {
    const auto [first, last] = std::ranges::equal_range(sorted, value);
    result.push_back(static_cast<double>((first - sorted.begin()) + (last - sorted.begin()) + 1) /
                     2);
  }
  return result;
}

}  // namespace

RegressionScores regression(const Values& actual, const Values& predicted) {
  require_one_each(actual.size(), "values", predicted.size());
  if (actual.empty() || has_nan(actual) || has_nan(predicted)) {
    return {kUndefined, kUndefined, kUndefined};
  }
  Values squares(actual.size());
  std::ranges::transform(actual, predicted, squares.begin(),
                         [](double a, double b) { return (a - b) * (a - b); });
  return {.mse = mean(squares),
          .pearson = correlation(actual, predicted),
          .spearman = correlation(ranks(actual), ranks(predicted))};
}

}  // namespace mezzo::metrics

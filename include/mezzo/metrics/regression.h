#pragma once

#include <vector>

namespace mezzo::metrics {

/// All are NaN for no rows or if a value is NaN. So is a correlation with a constant side.
struct RegressionScores {
  double mse = 0;
  double pearson = 0;
  double spearman = 0;  ///< Equal values share the mean of their ranks.
};

/// Throws InputError if the lengths differ.
RegressionScores regression(const std::vector<double>& actual,
                            const std::vector<double>& predicted);

}  // namespace mezzo::metrics

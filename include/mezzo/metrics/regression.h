#pragma once

#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// All are NaN for no rows or if a value is NaN. So is a correlation with a constant side.
struct RegressionScores {
  double mse = 0;
  double pearson = 0;
  double spearman = 0;  ///< Equal values share the mean of their ranks.
};

/// Throws InputError if the lengths differ.
RegressionScores regression(const std::vector<double>& actual,
                            const std::vector<double>& predicted);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo

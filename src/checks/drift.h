#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checks/survey.h"

namespace mezzo::checks {

// Relative errors in the 2-norm. Infinite where a value is not finite, and empty where there is
// nothing to compare, or only zeros.
struct LayerDrift {
  std::string name;
  std::optional<double> output;
  std::optional<double> gradient;  // Of its parameters together.
};

struct Drift {
  std::vector<LayerDrift> layers;  // As the exact survey has them.
  std::optional<double> gradient;  // Of all parameters together.
};

// How far a survey is from an exact one of the same step.
Drift drift_of(const Survey& actual, const Survey& exact);

}  // namespace mezzo::checks

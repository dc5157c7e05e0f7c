#pragma once

#include <utility>
#include <vector>

#include "amp/option_checks.h"
#include "mezzo/amp/optimizer.h"

// What Adam and its descendants share.
namespace mezzo::amp {

inline std::vector<Moment> adam_moments(Shape shape) {
  const std::vector<int64_t> sizes(shape.begin(), shape.end());
  return {{"mean", sizes}, {"variance", sizes}};
}

inline OptimizerSettings adam_settings(double beta1, double beta2, double eps) {
  for (const auto& [name, beta] : {std::pair("beta1", beta1), {"beta2", beta2}}) {
    check_option(beta >= 0 && beta < 1, name, beta, "0 or more and below 1");
  }
  check_positive_float("eps", eps);  // At 0, a zero gradient would give 0 / 0.
  return {{"adam_beta1", beta1}, {"adam_beta2", beta2}, {"adam_epsilon", eps}};
}

}  // namespace mezzo::amp

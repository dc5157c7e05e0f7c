#pragma once

#include <cmath>
#include <limits>
#include <string_view>

#include "base/fail.h"

namespace mezzo::amp {

// Write `valid` so that a NaN makes it false.
template <class Number>
void check_option(bool valid, std::string_view name, Number value, std::string_view expected) {
  if (!valid) fail("{} must be {}, not {}", name, expected, value);
}

inline void check_not_negative(std::string_view name, double value) {
  check_option(std::isfinite(value) && value >= 0, name, value, "a finite number, 0 or more");
}

// For a factor or divisor of fp32 arithmetic, which must not round to zero or infinity there.
inline void check_positive_float(std::string_view name, double value) {
  using Limits = std::numeric_limits<float>;
  check_option(value >= Limits::min() && value <= Limits::max(), name, value,
               "positive and within the range of fp32");
}

}  // namespace mezzo::amp

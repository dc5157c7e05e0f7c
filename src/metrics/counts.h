#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

#include "base/fail.h"

namespace mezzo::metrics {

inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

// `what` is a plural: "labels".
inline void require_one_each(std::size_t count, std::string_view what, std::size_t predictions) {
  if (count != predictions) fail("cannot score {} predictions by {} {}", predictions, count, what);
}

// How often something is so, is predicted, and both. A ratio over nothing is 0.
struct Matches {
  double actual = 0;
  double predicted = 0;
  double correct = 0;

  double precision() const { return correct > 0 ? correct / predicted : 0; }
  double recall() const { return correct > 0 ? correct / actual : 0; }
  double f1() const { return correct > 0 ? 2 * correct / (actual + predicted) : 0; }

  Matches& operator+=(const Matches& other) {
    actual += other.actual;
    predicted += other.predicted;
    correct += other.correct;
    return *this;
  }
};

}  // namespace mezzo::metrics

#include "tasks/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace mezzo::tasks {

void ClassCounts::add(int64_t actual, int64_t predicted) {
  const auto needed = static_cast<size_t>(std::max(actual, predicted)) + 1;
  if (classes_.size() < needed) classes_.resize(needed);
  ++rows_;
  ++classes_[actual].actual;
  ++classes_[predicted].predicted;
  if (actual == predicted) {
    ++correct_;
    ++classes_[actual].correct;
  }
}

double ClassCounts::accuracy() const {
  return correct_ / rows_;
}

double ClassCounts::macro_f1() const {
  double sum = 0;
  int occurring = 0;
  for (const auto& [actual, predicted, correct] : classes_) {
    if (actual + predicted == 0) continue;
    sum += 2 * correct / (actual + predicted);
    ++occurring;
  }
  return sum / occurring;
}

double ClassCounts::matthews() const {
  // Pearson's correlation of the one-hot labels and predictions; each term is times rows^2.
  double covariance = correct_ * rows_;
  double actual_variance = rows_ * rows_;
  double predicted_variance = rows_ * rows_;
  for (const Counts& counts : classes_) {
    covariance -= counts.actual * counts.predicted;
    actual_variance -= counts.actual * counts.actual;
    predicted_variance -= counts.predicted * counts.predicted;
  }
  const double variances = actual_variance * predicted_variance;
  return variances > 0 ? covariance / std::sqrt(variances) : 0;
}

}  // namespace mezzo::tasks

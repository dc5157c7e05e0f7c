#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>

namespace mezzo::report {

// The smallest interval that holds some values.
struct Extent {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  bool empty() const { return least > most; }

  void add(double value) { add({value, value}); }
  void add(const Extent& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }
};

// The values of some neighbouring steps.
struct Bucket {
  Extent steps;
  Extent values;
  double mean = 0;
  double weight = 0;
  double last = 0;

  double step() const { return std::lerp(steps.least, steps.most, 0.5); }

  void add(const Bucket& later) {
    steps.add(later.steps);
    values.add(later.values);
    weight += later.weight;
    mean = std::lerp(mean, later.mean, later.weight / weight);
    last = later.last;
  }
};

// A value by step, in bounded memory. Buckets double in width whenever there are too many, and keep
// their extremes, so that no spike is lost.
class Series {
 public:
  static constexpr std::size_t kMaxBuckets = 256;

  // Leaves out a value that is missing or not finite. `step` is not negative, and `weight` is
  // positive.
  void add(int64_t step, std::optional<double> value, double weight = 1) {
    if (!value || !std::isfinite(*value)) return;
    const auto at = static_cast<double>(step);
    const Bucket point{{at, at}, {*value, *value}, *value, weight, *value};
    whole_.add(point);
    if (*value > 0) positive_.add(*value);
    buckets_[step / width_].add(point);
    while (buckets_.size() > kMaxBuckets) widen();
  }

  bool empty() const { return buckets_.empty(); }
  const std::map<int64_t, Bucket>& buckets() const { return buckets_; }
  // In steps.
  int64_t bucket_width() const { return width_; }
  const Bucket& whole() const { return whole_; }
  // Of the values that a log axis can show.
  const Extent& positive() const { return positive_; }

 private:
  void widen() {
    for (const auto& [index, bucket] : std::exchange(buckets_, {})) buckets_[index / 2].add(bucket);
    width_ *= 2;
  }

  std::map<int64_t, Bucket> buckets_;
  int64_t width_ = 1;
  Bucket whole_;
  Extent positive_;
};

}  // namespace mezzo::report

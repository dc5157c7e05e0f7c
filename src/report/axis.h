#pragma once

#include <string>
#include <vector>

#include "report/series.h"

namespace mezzo::report {

// Places values between 0 and 1, and labels a few round ones. No extent may be empty.
class Axis {
 public:
  struct Tick {
    double position;
    std::string label;
  };

  // Ends at the extent, and has ticks at whole numbers only.
  static Axis counting(Extent extent);
  // These reach from tick to tick. The last two need positive values.
  static Axis linear(Extent extent);
  static Axis powers_of_ten(Extent extent);
  static Axis powers_of_two(Extent extent);

  // A value beyond an end, such as 0 on a log axis, is placed at that end.
  double position(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  using Label = std::string (*)(int exponent);

  Axis(double base, double start, double end) : base_(base), start_(start), end_(end) {}
  static Axis powers(double base, Extent extent, Label label);

  double share(double coordinate) const { return (coordinate - start_) / (end_ - start_); }

  double base_;  // 0 if linear; otherwise the ends are exponents
  double start_;
  double end_;
  std::vector<Tick> ticks_;
};

}  // namespace mezzo::report

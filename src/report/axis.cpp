#include "report/axis.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <format>

#include "report/numbers.h"

namespace mezzo::report {
namespace {

constexpr int kMaxIntervals = 5;

// The least of 1, 2 and 5 times a power of ten that cuts `span` into few enough intervals.
double round_interval(double span) {
  const double least = span / kMaxIntervals;
  const double unit = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * unit >= least) return factor * unit;
  }
  return 10 * unit;
}

// Short, so that the labels of a long run fit side by side on a phone.
std::string count_label(double value, double interval) {
  if (value >= 1e6 && interval >= 1e4) return number(value / 1e6, 6) + 'M';
  if (value > 0 && interval >= 1e4) return number(value / 1e3) + 'k';
  return integer(std::llround(value));
}

// Rounded, so that an exact power stays on its tick.
double exponent_of(double value, double base) {
  return std::round(std::log(value) / std::log(base) * 1e9) / 1e9;
}

}  // namespace

Axis Axis::counting(Extent extent) {
  if (extent.least == extent.most) extent = {std::max(extent.least - 1, 0.0), extent.most + 1};
  Axis axis(0, extent.least, extent.most);
  const double interval = std::max(round_interval(extent.most - extent.least), 1.0);
  const int64_t last = std::llround(std::floor(extent.most / interval));
  for (int64_t i = std::llround(std::ceil(extent.least / interval)); i <= last; ++i) {
    const double value = static_cast<double>(i) * interval;
    axis.ticks_.push_back({axis.share(value), count_label(value, interval)});
  }
  return axis;
}

Axis Axis::linear(Extent extent) {
  // Within these, no span or interval overflows or underflows.
  constexpr double kHuge = 1e300;
  constexpr double kTiny = 1e-300;
  double least = std::clamp(extent.least, -kHuge, kHuge);
  double most = std::clamp(extent.most, -kHuge, kHuge);
  const double magnitude = std::max(std::abs(least), std::abs(most));
  if (magnitude < kTiny) {
    least = 0;
    most = 1;
  } else if (most - least < magnitude / 1000) {
    // Constant, as far as the labels' digits go.
    least -= magnitude / 20;
    most += magnitude / 20;
  }

  const double interval = round_interval(most - least);
  const int64_t first = std::llround(std::floor(least / interval + 1e-9));
  const int64_t last = std::llround(std::ceil(most / interval - 1e-9));
  Axis axis(0, static_cast<double>(first) * interval, static_cast<double>(last) * interval);
  for (int64_t i = first; i <= last; ++i) {
    const double value = static_cast<double>(i) * interval;
    axis.ticks_.push_back({axis.share(value), number(value, 5)});
  }
  return axis;
}

Axis Axis::powers_of_ten(Extent extent) {
  return powers(10, extent, [](int exponent) {
    return std::abs(exponent) <= 3 ? number(std::pow(10, exponent)) : std::format("1e{}", exponent);
  });
}

Axis Axis::powers_of_two(Extent extent) {
  return powers(2, extent, [](int exponent) { return number(std::ldexp(1.0, exponent), 3); });
}

Axis Axis::powers(double base, Extent extent, Label label) {
  double least = std::floor(exponent_of(extent.least, base));
  double most = std::ceil(exponent_of(extent.most, base));
  if (least == most) {
    --least;
    ++most;
  }
  const double interval = std::ceil((most - least) / kMaxIntervals);
  Axis axis(base, std::floor(least / interval) * interval, std::ceil(most / interval) * interval);
  for (auto exponent = static_cast<int>(axis.start_); exponent <= axis.end_;
       exponent += static_cast<int>(interval)) {
    axis.ticks_.push_back({axis.share(exponent), label(exponent)});
  }
  return axis;
}

double Axis::position(double value) const {
  if (base_ > 0 && value <= 0) return 0;
  return std::clamp(share(base_ > 0 ? exponent_of(value, base_) : value), 0.0, 1.0);
}

}  // namespace mezzo::report

#include "train/loop/plateaus.h"

#include <cmath>
#include <string>

namespace mezzo::train {
namespace {

template <class Value>
Value argument_or(const ScheduleArguments& arguments, const char* name, const Value& otherwise) {
  const auto found = arguments.find(name);
  return found != arguments.end() ? std::get<Value>(found->second) : otherwise;
}

}  // namespace

Plateaus::Plateaus(const ScheduleArguments& arguments, bool greater_is_better)
    : sign_(argument_or<std::string>(arguments, "mode", greater_is_better ? "max" : "min") == "max"
                ? -1
                : 1),
      threshold_(argument_or(arguments, "threshold", 1e-4)),
      is_relative_(argument_or<std::string>(arguments, "threshold_mode", "rel") == "rel"),
      patience_(argument_or(arguments, "patience", 10.0)),
      cooldown_(argument_or(arguments, "cooldown", 0.0)) {}

void Plateaus::add(double metric) {
  const double margin = threshold_ * (is_relative_ ? std::abs(best_.value_or(0)) : 1);
  if (best_ ? sign_ * metric < *best_ - margin : !std::isnan(metric)) {
    best_ = sign_ * metric;
    misses_ = 0;
  } else {
    ++misses_;
  }
  if (cooling_ > 0) {
    --cooling_;
    misses_ = 0;
  }
  if (misses_ <= patience_) return;
  ++count_;
  cooling_ = cooldown_;
  misses_ = 0;
}

}  // namespace mezzo::train

#pragma once

#include <cstdint>
#include <optional>

#include "mezzo/amp/schedule.h"

namespace mezzo::train {

// Counts how often PyTorch's ReduceLROnPlateau would have cut the rate.
class Plateaus {
 public:
  // The arguments are valid. Their `mode` wins over `greater_is_better`.
  Plateaus(const ScheduleArguments& arguments, bool greater_is_better);

  void add(double metric);
  int64_t count() const { return count_; }

 private:
  double sign_;  // Times the metric, less is better.
  double threshold_;
  bool is_relative_;
  double patience_;
  double cooldown_;

  std::optional<double> best_;
  double misses_ = 0;
  double cooling_ = 0;
  int64_t count_ = 0;
};

}  // namespace mezzo::train

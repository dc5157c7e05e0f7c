#include "train/plan.h"

#include <cmath>

namespace mezzo::train {
namespace {

int64_t times_rounded_up(double factor, int64_t steps) {
  return static_cast<int64_t>(std::ceil(factor * static_cast<double>(steps)));
}

int64_t count_or_share(double value, int64_t total) {
  return value >= 1 ? static_cast<int64_t>(value) : times_rounded_up(value, total);
}

}  // namespace

Plan make_plan(const TrainOptions& options, int64_t steps_per_epoch) {
  const bool by_epochs = options.max_steps <= 0;
  const int64_t total =
      by_epochs ? times_rounded_up(options.epochs, steps_per_epoch) : options.max_steps;
  const int64_t warmup = options.warmup_ratio ? times_rounded_up(*options.warmup_ratio, total)
                                              : count_or_share(options.warmup_steps, total);
  return {.schedule = {.decay = options.decay, .warmup_steps = warmup, .total_steps = total},
          .logging_steps = count_or_share(options.logging_steps, total),
          .counts_skipped_steps = by_epochs};
}

}  // namespace mezzo::train

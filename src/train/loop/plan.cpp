#include "train/loop/plan.h"

#include <cmath>

namespace mezzo::train {
namespace {

int64_t times_rounded_up(double factor, int64_t steps) {
  return static_cast<int64_t>(std::ceil(factor * static_cast<double>(steps)));
}

int64_t count_or_share(double value, int64_t total) {
  return value >= 1 ? static_cast<int64_t>(value) : times_rounded_up(value, total);
}

Cadence make_cadence(Strategy strategy, double steps, int64_t total) {
  if (strategy != Strategy::steps) return {strategy};
  return steps > 0 ? Cadence{strategy, count_or_share(steps, total)} : Cadence{};
}

}  // namespace

bool Cadence::is_due(const Position& position) const {
  if (strategy == Strategy::steps) return position.ends_run || position.step % steps == 0;
  return strategy == Strategy::epoch && (position.ends_run || position.ends_epoch);
}

Plan make_plan(const TrainerOptions& options, int64_t steps_per_epoch) {
  const bool by_epochs = options.max_steps <= 0;
  const int64_t total =
      by_epochs ? times_rounded_up(options.num_train_epochs, steps_per_epoch) : options.max_steps;
  const int64_t warmup = options.warmup_ratio ? times_rounded_up(*options.warmup_ratio, total)
                                              : count_or_share(options.warmup_steps, total);
  const double eval_steps = options.eval_steps > 0 ? options.eval_steps : options.logging_steps;
  return {.schedule = {.decay = options.lr_scheduler_type,
                       .warmup_steps = warmup,
                       .total_steps = total,
                       .arguments = options.lr_scheduler_kwargs},
          .logging_steps = count_or_share(options.logging_steps, total),
          .counts_skipped_steps = by_epochs,
          .evaluation = make_cadence(options.eval_strategy, eval_steps, total),
          .saving = make_cadence(options.save_strategy, options.save_steps, total),
          .logging_strategy = options.logging_strategy,
          .logs_first_step = options.logging_first_step,
          .steps_per_epoch = steps_per_epoch};
}

}  // namespace mezzo::train

#pragma once

#include <cstdint>

#include "mezzo/amp/mixed_precision.h"
#include "tasks/task.h"
#include "train/data_order.h"
#include "train/options.h"
#include "train/plan.h"
#include "train/progress.h"
#include "train/stage.h"

namespace mezzo::train {

LossScalerOptions loss_scaler_options(const TrainOptions& options);

// The order of a run in which each step takes so many batches of this size.
DataOrder order_of(const tasks::Task& task, const TrainOptions& options, int64_t batch_size,
                   int64_t batches);

// A run's steps. Each depends on the weights, the state of `amp` and nothing else that changes: its
// rows, masks and dropout follow from the seed and the number of steps before it.
class Stepper {
 public:
  // Puts the model in training mode.
  Stepper(tasks::Task& task, const Stage& stage, const TrainOptions& options);

  MixedPrecision& amp() { return amp_; }
  const Plan& plan() const { return plan_; }
  int64_t steps_per_epoch() const { return order_.windows_per_epoch(); }

  Moment moment() const;
  bool is_done() const;

  // Each process takes a share of every batch. `seconds` is that of this step alone. A signal to a
  // process on its own may throw Interrupted, which leaves the last step's weights and state.
  Step step();

 private:
  int64_t steps_taken() const { return amp_.applied_steps() + amp_.skipped_steps(); }

  // Returns this process's tokens.
  int64_t add_gradients(int64_t window);

  tasks::Task& task_;
  const Stage& stage_;
  uint64_t seed_;
  DataOrder order_;
  Plan plan_;
  MixedPrecision amp_;
};

}  // namespace mezzo::train

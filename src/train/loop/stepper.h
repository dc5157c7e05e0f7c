#pragma once

#include <cstdint>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/train/task.h"
#include "mezzo/train/trainer_options.h"
#include "train/loop/data_order.h"
#include "train/loop/plan.h"
#include "train/output/progress.h"
#include "train/runtime/runtime.h"

namespace mezzo::train {

LossScalerOptions loss_scaler_options(const TrainerOptions& options);

// The order of a run in which each step takes so many batches of this size.
DataOrder order_of(const Task& task, const TrainerOptions& options, int64_t batch_size,
                   int64_t batches);

struct TakenStep {
  StepResult result;
  Step record;  // Its `seconds` are those of this step alone.
};

// A run's steps. Each depends on the weights, the state of `amp` and nothing else that changes: its
// rows, masks and dropout follow from the seed and the number of steps before it.
class Stepper {
 public:
  // Puts the model in training mode.
  Stepper(Task& task, const Runtime& runtime, const TrainerOptions& options);

  MixedPrecision& amp() { return amp_; }
  const Plan& plan() const { return plan_; }
  int64_t steps_per_epoch() const { return order_.windows_per_epoch(); }

  Position position() const;
  bool is_done() const;

  // Each process takes a share of every batch. A signal to a
  // process on its own may throw Interrupted, which leaves the last step's weights and state.
  TakenStep step();

 private:
  int64_t steps_taken() const { return amp_.applied_steps() + amp_.skipped_steps(); }

  // Returns this process's tokens.
  int64_t add_gradients(int64_t window);

  Task& task_;
  const Runtime& runtime_;
  uint64_t seed_;
  DataOrder order_;
  Plan plan_;
  MixedPrecision amp_;
};

}  // namespace mezzo::train

#pragma once

#include <cstdint>

#include "mezzo/amp/schedule.h"
#include "mezzo/train/trainer_options.h"

namespace mezzo::train {

// Where a run stands after a step, applied or not.
struct Position {
  int64_t step = 0;  // Applied ones.
  double epoch = 0;  // Passes over the data.
  bool ends_epoch = false;
  bool ends_run = false;
};

struct Cadence {
  Strategy strategy = Strategy::no;
  int64_t steps = 1;

  // By steps or by epochs, the end of the run is due too.
  bool is_due(const Position& position) const;
};

// A run's length and intervals in whole steps, rounded as Transformers rounds them.
struct Plan {
  Schedule schedule;
  int64_t logging_steps = 1;
  // A run of so many epochs ends with its data; one of so many steps makes up for those it skips.
  bool counts_skipped_steps = true;
  Cadence evaluation;
  Cadence saving;
  Strategy logging_strategy = Strategy::steps;
  bool logs_first_step = false;
  int64_t steps_per_epoch = 1;

  int64_t steps() const { return schedule.total_steps; }
  int64_t steps_done(int64_t applied, int64_t skipped) const {
    return applied + (counts_skipped_steps ? skipped : 0);
  }
};

Plan make_plan(const TrainerOptions& options, int64_t steps_per_epoch);

}  // namespace mezzo::train

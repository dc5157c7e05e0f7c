#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/processes.h"
#include "mezzo/core/precision.h"
#include "ops/accelerator.h"
#include "tasks/task.h"
#include "train/options.h"

namespace mezzo::train {

// Where and how a model runs.
struct Stage {
  RunOptions options;
  Precision precision;
  std::optional<ops::Gpu> gpu;
  Processes processes;
  std::string description;  // "fp16 with range scaling on 2 threads (...)".

  Precision eval_precision() const { return options.eval_precision.value_or(precision); }
};

// Also sets the number of threads. `job_processes` is null for a process on its own. Throws
// InputError if the machine lacks what was asked for, or if the processes would differ.
Stage set_stage(const RunOptions& options, const std::shared_ptr<Communicator>& job_processes);

// With its model on the stage's device.
std::unique_ptr<tasks::Task> load_task(const tasks::Options& job, const Stage& stage);

}  // namespace mezzo::train

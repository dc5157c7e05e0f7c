#pragma once

#include <nlohmann/json_fwd.hpp>

#include "mezzo/core/precision.h"
#include "tasks/task.h"
#include "train/options.h"

namespace mezzo::train {

// Trains `task` and writes its model, checkpoints, logs and train_results.json into the output
// folder. `rehearsal` is null without a validation file. Returns the saved model's evaluation if
// the run made one; otherwise null, and the saved model is the task's.
//
// Each process takes a share of every batch, and rank 0 does the writing.
//
// On SIGINT or SIGTERM, to any process, it saves the model so far as checkpoint-N and throws
// Interrupted.
nlohmann::json fit(tasks::Task& task, Precision precision, const RunOptions& run,
                   const TrainOptions& options, const Processes& processes,
                   const nlohmann::json& rehearsal);

}  // namespace mezzo::train

#pragma once

#include "mezzo/core/precision.h"
#include "tasks/task.h"
#include "train/options.h"

namespace mezzo::train {

// Trains `task` and writes its model, metrics.jsonl and train_results.json into the output folder.
// On SIGINT or SIGTERM it saves the model so far as checkpoint-N and throws Interrupted.
void fit(tasks::Task& task, Precision precision, bool range_scaling, const TrainOptions& options);

}  // namespace mezzo::train

#pragma once

#include <iosfwd>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/core/precision.h"
#include "tasks/task.h"
#include "train/options.h"

// These leave the model in evaluation mode. An output that is not finite is a NumericalError that
// names the layer. The processes share the records, and all get the metrics.
namespace mezzo::train {

// The task's metrics on its validation records, as eval_results.json holds them.
nlohmann::json evaluate(tasks::Task& task, Precision precision, const RunOptions& options,
                        const Processes& processes);

// The same on one batch, so that whatever would make an evaluation fail shows before training.
nlohmann::json rehearse(tasks::Task& task, Precision precision, const RunOptions& options,
                        const Processes& processes);

// Writes a JSON line for each test record, in order.
void predict(tasks::Task& task, Precision precision, const RunOptions& options,
             const Processes& processes, std::ostream& out);

}  // namespace mezzo::train

#pragma once

#include <iosfwd>

#include <nlohmann/json_fwd.hpp>

#include "tasks/task.h"
#include "train/stage.h"

// These leave the model in evaluation mode. An output that is not finite is a NumericalError that
// names the layer. The processes share the records, and all get the metrics.
namespace mezzo::train {

// What the results say of a file's records, such as how many had no label.
nlohmann::json facts_of(const tasks::Task& task, tasks::Split split);

// The task's metrics on its validation records, as eval_results.json holds them.
nlohmann::json evaluate(tasks::Task& task, const Stage& stage);

// The same on one batch, so that whatever would make an evaluation fail shows before training.
nlohmann::json rehearse(tasks::Task& task, const Stage& stage);

// Writes a JSON line for each test record, in order.
void predict(tasks::Task& task, const Stage& stage, std::ostream& out);

}  // namespace mezzo::train

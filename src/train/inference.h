#pragma once

#include <iosfwd>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/train/task.h"
#include "mezzo/train/trainer.h"
#include "train/runtime/runtime.h"

// These leave the model in evaluation mode. An output that is not finite is a NumericalError that
// names the layer. The processes share the records, and all get the metrics.
namespace mezzo::train {

// What the results say of a file's records, such as how many had no label.
nlohmann::json facts_of(const Task& task, Split split);

// Among the results, what confusion.json holds.
inline constexpr const char* kConfusionKey = "confusion";

// The task's metrics on its validation records, as eval_results.json holds them, and any confusion.
nlohmann::json evaluate(Task& task, const Runtime& runtime, const TrainerOptions& options);

// The same on one batch, so that whatever would make an evaluation fail shows before training.
nlohmann::json rehearse(Task& task, const Runtime& runtime, const TrainerOptions& options);

// Of such results.
Evaluation evaluation_of(nlohmann::json results);

// Writes a line for each test record, in order.
void predict(Task& task, const Runtime& runtime, const TrainerOptions& options, std::ostream& out);

}  // namespace mezzo::train

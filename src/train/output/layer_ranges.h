#pragma once

#include <span>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/amp/diagnosis.h"
#include "mezzo/train/task.h"
#include "mezzo/train/trainer_options.h"

namespace mezzo::train {

// One step on these batches of training records, in this process alone. It refers to its arguments.
StepFunction step_on(Task& task, std::span<const Rows> batches, uint64_t seed);

// An entry of layers.json, from a few of the run's first records.
nlohmann::json survey_layers(Task& task, Precision precision, const TrainerOptions& options,
                             const MixedPrecision& amp);

}  // namespace mezzo::train

#pragma once

#include <span>

#include <nlohmann/json_fwd.hpp>

#include "checks/survey.h"
#include "tasks/task.h"
#include "train/options.h"
#include "train/stage.h"

namespace mezzo::train {

// Surveys one step on these batches of training records, in this process alone.
checks::Survey survey_task(tasks::Task& task, std::span<const tasks::Rows> batches,
                           const checks::SurveyOptions& options, uint64_t seed);

// An entry of layers.json, from a few of the run's first records. fp16 is surveyed with range
// scaling, to see past its limits.
nlohmann::json layer_ranges(tasks::Task& task, const Stage& stage, const TrainOptions& options,
                            const MixedPrecision& amp);

}  // namespace mezzo::train

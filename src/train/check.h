#pragma once

#include <cstdint>

#include "tasks/task.h"
#include "train/check_result.h"
#include "train/options.h"
#include "train/stage.h"

namespace mezzo::train {

// Runs the first batches of the run that `options` describes in every precision that the device
// has, as one step with the same dropout. Changes no weight.
CheckResult check(tasks::Task& task, const Stage& stage, const TrainOptions& options,
                  int64_t batches);

}  // namespace mezzo::train

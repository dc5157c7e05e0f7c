#pragma once

#include <cstdint>

#include "mezzo/amp/diagnosis.h"
#include "train/runtime/runtime.h"

namespace mezzo::train {

// Trainer::check.
PrecisionCheck check(Task& task, const Runtime& runtime, const TrainerOptions& options,
                     int64_t batches);

}  // namespace mezzo::train

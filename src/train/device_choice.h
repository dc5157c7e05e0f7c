#pragma once

#include <optional>

#include "ops/accelerator.h"
#include "train/options.h"

namespace mezzo::train {

// The GPU to run on, or nothing for the CPU. `local_rank` counts the processes on this machine,
// which take its GPUs in turn. Throws InputError if the one asked for is not there.
std::optional<ops::Gpu> choose_gpu(const DeviceOptions& options, int local_rank);

}  // namespace mezzo::train

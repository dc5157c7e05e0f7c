#pragma once

#include <optional>
#include <string_view>

#include "mezzo/core/device.h"
#include "mezzo/train/trainer_options.h"

namespace mezzo::train {

// The GPU to run on, or nothing for the CPU. `local_rank` counts the processes on this machine,
// which take its GPUs in turn. Throws InputError if the one asked for is not there.
std::optional<Gpu> choose_gpu(std::string_view device, int local_rank);

// Throws InputError if the GPU lacks the one asked for.
Precision choose_precision(const TrainerOptions& options, const std::optional<Gpu>& gpu);

}  // namespace mezzo::train

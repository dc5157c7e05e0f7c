#pragma once

#include <cstdint>

#include "ops/cuda/platform.h"

// A LibTorch device that behaves as a GPU does, on the host. It refuses tensors of the CPU, runs
// backward on a thread of its own, and counts what would make the host wait.
namespace mezzo::emulator {

// One card of this architecture.
ops::cuda::Platform platform(int architecture = 80);

int64_t host_waits();

}  // namespace mezzo::emulator

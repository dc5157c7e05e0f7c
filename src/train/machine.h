#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mezzo/core/precision.h"
#include "ops/accelerator.h"
#include "train/options.h"

namespace mezzo::train {

// The precision to run in. Throws InputError if the GPU lacks it, or if $MEZZO_ISA or $MEZZO_MATMUL
// is bad.
Precision choose_precision(const RunOptions& options, const std::optional<ops::Gpu>& gpu);

// "fp16 with range scaling on 2 threads (avx512; ...)".
std::string describe_run(Precision precision, const RunOptions& options,
                         const std::optional<ops::Gpu>& gpu);

// Lines of "name: value" on the libraries, processor and kernels. Throws as choose_precision does.
std::string describe_machine();

// The most memory that this process has held at once.
int64_t peak_memory_bytes();

std::string host_name();

// One of so many processes' part of the machine, and no more than it is bound to. At least 1.
int share_of_cores(int processes);

}  // namespace mezzo::train

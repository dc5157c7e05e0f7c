#pragma once

#include <cstdint>
#include <string>

namespace mezzo::train {

// The most memory that this process has held at once.
int64_t peak_memory_bytes();

std::string host_name();

// One of so many processes' part of the machine, and no more than it is bound to. At least 1.
int share_of_cores(int processes);

}  // namespace mezzo::train

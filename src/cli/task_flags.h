#pragma once

#include "cli/command_line.h"
#include "cli/flag_set.h"

namespace mezzo::cli {

// The flags that only some tasks read.
void declare_task_flags(FlagSet& flags, Command& command);

}  // namespace mezzo::cli

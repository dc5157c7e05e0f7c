#pragma once

#include <iosfwd>

#include "cli/command_line.h"

namespace mezzo::cli {

// Does what the verb says. Results go to `out` and messages to the log. Of several processes, only
// rank 0 writes files or results. Throws as a Trainer does, and NumericalError once `check` has
// printed that the chosen precision is unsafe.
void run_command(const Command& command, std::istream& in, std::ostream& out);

}  // namespace mezzo::cli

#pragma once

#include "cli/flags.h"

namespace mezzo::cli {

// Decides which files and splits the verb reads.
void settle_data(const FlagSet& flags, Draft& draft, Problems& problems);

}  // namespace mezzo::cli

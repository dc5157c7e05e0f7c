#pragma once

#include "cli/flags.h"

// What flags mean together.
namespace mezzo::cli {

// Follows FlagSet::apply. Throws InputError if flags contradict each other.
Command settle(const FlagSet& flags, Draft draft, Problems& problems);

}  // namespace mezzo::cli

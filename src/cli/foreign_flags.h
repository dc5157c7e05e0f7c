#pragma once

#include <string>
#include <vector>

#include "cli/words.h"

// Flags that a Transformers command line may carry and that set no option here.
namespace mezzo::cli {

// Whether `flag` is one that changes neither a result nor where a file goes. Throws InputError if
// it asks for something that Mezzo does not do.
bool is_harmless(const Flag& flag);

std::vector<std::string> foreign_flag_names();

}  // namespace mezzo::cli

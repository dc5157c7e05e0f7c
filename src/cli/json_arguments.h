#pragma once

#include <span>
#include <string>
#include <vector>

#include "mezzo/amp/schedule.h"

// Flags that come as JSON. These throw InputError.
namespace mezzo::cli {

// If the first word is a .json file, as Transformers' scripts take it, its keys replace it as
// flags.
std::vector<std::string> with_arguments_from_file(std::span<const std::string> words);

// Of --lr_scheduler_kwargs.
ScheduleArguments parse_schedule_arguments(const std::string& text);

}  // namespace mezzo::cli

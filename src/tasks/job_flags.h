#pragma once

#include <string_view>

#include "tasks/options.h"

// The flags that only some jobs read.
namespace mezzo::tasks {

// Reports each flag that was given but is not among the job's `flags`. It is a warning if the flag
// asks for nothing, as with a default value, and otherwise an InputError.
void check_job_flags(const Options& options, std::string_view job, const FlagNames& flags);

// Takes each of kTaskSettings from `trained`, unless its flag was given.
void recall_settings(Options& options, const Settings& trained);

// The same, and the length, for training a trained model further. Logs what it takes.
void continue_settings(Options& options, const Settings& trained);

}  // namespace mezzo::tasks

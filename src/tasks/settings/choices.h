#pragma once

#include <string_view>

#include "tasks/settings/options.h"

// The options that only some tasks read.
namespace mezzo::tasks {

// Reports each option that was given but is not among the task's `own_options`. It is a warning if
// the option asks for nothing, as with a default value, and otherwise an InputError.
void check_own_options(const Options& options, std::string_view kind,
                       const OptionNames& own_options);

// Takes each of kTaskSettings from `trained`, unless its option was given.
void recall_settings(Options& options, const Settings& trained);

// The same, and the length, for training a trained model further. Logs what it takes.
void continue_settings(Options& options, const Settings& trained);

}  // namespace mezzo::tasks

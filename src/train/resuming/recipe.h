#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "mezzo/train/trainer_options.h"
#include "tasks/settings/options.h"

namespace mezzo::train {

// What decides a run's result.
struct Recipe {
  // By option, with "precision" and "processes". Of the task's options, those that were set.
  nlohmann::json settings;
  // Of the input files, by option. Version 1 has null for a pipe.
  nlohmann::json checksums;
  // The device, threads and kernels. These change only the rounding.
  std::string running_in;
  // 1 is that of runs that guessed how to read their files, and so had no options for it.
  int version = 1;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Recipe, settings, checksums, running_in, version)

struct Platform {
  std::string_view precision;
  std::string_view eval_precision = precision;
  int processes = 1;
  std::string description;
};

// As a checkpoint stores it. Version 1 put dashes before the name of each option.
Recipe read_recipe(const nlohmann::json& stored);

// A key of Recipe::settings, as a message should name it.
std::string setting_name(const std::string& key);

// All that does not depend on the task.
Recipe make_recipe(const TrainerOptions& options, const Platform& platform);

// Reads each input file that is not a pipe.
void add_task(Recipe& recipe, const tasks::Options& task, const TrainerOptions& options);

// For a user's task, with its Task::settings.
void add_task(Recipe& recipe, int64_t train_size, int64_t validation_size,
              const std::map<std::string, std::string>& settings);

// A pipe can be read only once, by the task. So this returns the part of a recipe that its pipes
// are, with their checksums as `read_inputs` reads them.
Recipe read_pipes(const tasks::Options& task, const std::function<void()>& read_inputs);

// A resume takes the task's options that it leaves out from the checkpoint, whose settings are
// `trained`. This gives `saved` a value for just those that `present` has.
Recipe with_inherited(Recipe saved, const tasks::Settings& trained, const Recipe& present);

// Throws InputError, naming each difference, unless `present` can go on with the run that `saved`
// began. Warns of those that leave it the same run. The validation records are part of a run once
// it has been evaluated.
void check_continues(const Recipe& saved, const Recipe& present, bool evaluated,
                     const std::filesystem::path& checkpoint);

// The same for the `pipes` that read_pipes returned.
void check_pipes_continue(const Recipe& saved, const Recipe& pipes, bool evaluated,
                          const std::filesystem::path& checkpoint);

}  // namespace mezzo::train

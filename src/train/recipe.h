#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tasks/options.h"
#include "train/options.h"

namespace mezzo::train {

// What decides a run's result.
struct Recipe {
  // By flag, with "precision" and "processes". Of the task's flags, those that were passed.
  nlohmann::json settings;
  // Of the input files, by flag. Version 1 has null for a pipe.
  nlohmann::json checksums;
  // The device, threads and kernels. These change only the rounding.
  std::string running_in;
  // 1 is that of runs that guessed how to read their files, and so had no flags for it.
  int version = 1;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Recipe, settings, checksums, running_in, version)

struct Platform {
  std::string_view precision;
  std::string_view eval_precision = precision;
  int processes = 1;
  std::string description;
};

// Reads each input file that is not a pipe.
Recipe make_recipe(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
                   const Platform& platform);

// A pipe can be read only once, by the task. So this gives `recipe` the checksums of its pipes as
// `read_inputs` reads them, and returns the part of it that they are.
Recipe add_pipes(Recipe& recipe, const std::function<void()>& read_inputs);

// A resume takes the task's flags that it leaves out from the checkpoint, whose settings are
// `trained`. This gives `saved` a value for just those that `present` has.
Recipe with_inherited(Recipe saved, const tasks::Settings& trained, const Recipe& present);

// Throws InputError, naming each difference, unless `present` can go on with the run that `saved`
// began. Warns of those that leave it the same run. The validation records are part of a run once
// it has been evaluated.
void check_continues(const Recipe& saved, const Recipe& present, bool evaluated,
                     const std::filesystem::path& checkpoint);

// The same for the `pipes` that add_pipes returned.
void check_pipes_continue(const Recipe& saved, const Recipe& pipes, bool evaluated,
                          const std::filesystem::path& checkpoint);

}  // namespace mezzo::train

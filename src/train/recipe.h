#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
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
  // Of the input files, by flag. Null for a pipe, for which add_piped_records has a stand-in.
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

// Reads each input file.
Recipe make_recipe(const tasks::Options& job, const RunOptions& run, const TrainOptions& options,
                   const Platform& platform);

// A pipe is read only once, by the task. So if the training file is one, the `lengths` of its
// records stand in for it. Throws InputError if `saved`, which may be null, had others.
void add_piped_records(Recipe& recipe, std::span<const int64_t> lengths, const Recipe* saved);

// A resume takes the task's flags that it leaves out from the checkpoint, whose settings are
// `trained`. This gives `saved` a value for just those that `present` has.
Recipe with_inherited(Recipe saved, const tasks::Settings& trained, const Recipe& present);

// Throws InputError, naming each difference, unless `present` can go on with the run that `saved`
// began. Warns of those that leave it the same run. The validation records are part of a run once
// it has been evaluated.
void check_continues(const Recipe& saved, const Recipe& present, bool evaluated,
                     const std::filesystem::path& checkpoint);

}  // namespace mezzo::train

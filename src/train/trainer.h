#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "tasks/task.h"
#include "train/options.h"
#include "train/output_folder.h"
#include "train/recipe.h"
#include "train/resume.h"
#include "train/stage.h"

namespace mezzo::train {

struct Run {
  tasks::Task& task;  // With the checkpoint's weights, if it resumes.
  bool validates;
  const Stage& stage;
  const TrainOptions& options;
  const Recipe& recipe;
  const std::optional<Resume>& resume;
  std::string id;
  OutputFolder* folder;  // Claimed for this run. Null in all processes but rank 0.
};

// Trains the task. Rank 0 writes the model, checkpoints, results and the run's record into the
// output folder, and however the run ends, its report; only refused input writes nothing. Returns
// the saved model's evaluation, or null without validation records.
//
// On SIGINT or SIGTERM, to any process, it saves a checkpoint and throws Interrupted.
nlohmann::json fit(const Run& run);

}  // namespace mezzo::train

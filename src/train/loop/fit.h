#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "mezzo/train/task.h"
#include "mezzo/train/trainer.h"
#include "mezzo/train/trainer_options.h"
#include "train/output/output_folder.h"
#include "train/resuming/recipe.h"
#include "train/resuming/resume.h"
#include "train/runtime/runtime.h"

namespace mezzo::train {

struct Run {
  Task& task;  // With the checkpoint's weights, if it resumes.
  const Runtime& runtime;
  const TrainerOptions& options;
  const Recipe& recipe;
  const std::optional<Resume>& resume;
  std::string id;
  const Callbacks& callbacks;
  const std::atomic<bool>& is_asked_to_stop;
  OutputFolder* folder;  // Claimed for this run. Null in all processes but rank 0.
};

// Trainer::fit, once all is in place.
TrainingResult fit(const Run& run);

}  // namespace mezzo::train

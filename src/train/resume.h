#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tasks/options.h"
#include "train/manifest.h"
#include "train/options.h"
#include "train/recipe.h"

namespace mezzo::train {

// These lie in a checkpoint's state folder, beside copies of the run's logs.
constexpr std::string_view kRecipeFile = "recipe.json";
constexpr std::string_view kOptimizerFile = "optimizer.safetensors";

// A checkpoint that is whole and fits the present run.
struct Resume {
  std::filesystem::path checkpoint;
  std::string run;
  std::string evaluations;  // The lines of eval_metrics.jsonl.
  Recipe recipe;

  std::filesystem::path state(std::string_view file) const {
    return checkpoint / kStateFolder / file;
  }
};

// The one that `options` asks for. Throws InputError if there is none.
std::filesystem::path chosen_checkpoint(const TrainOptions& options);

// Throws InputError if it is damaged, or if `present` cannot go on from it.
Resume open_checkpoint(const std::filesystem::path& checkpoint, const Recipe& present);

// The same job with the checkpoint's model and tokenizer.
tasks::Options resumed_job(tasks::Options job, const std::filesystem::path& checkpoint);

}  // namespace mezzo::train

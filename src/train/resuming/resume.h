#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <optional>
#include "mezzo/train/trainer_options.h"
#include "tasks/settings/options.h"
#include "train/resuming/manifest.h"
#include "train/resuming/recipe.h"

namespace mezzo::train {

// These lie in a checkpoint's state folder, beside copies of the run's logs.
constexpr std::string_view kRecipeFile = "recipe.json";
constexpr std::string_view kOptimizerFile = "optimizer.safetensors";
constexpr std::string_view kStockOptimizerFile = "stock_optimizer.pt";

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

// Throws InputError unless `folder` could be a checkpoint.
void require_checkpoint(const std::filesystem::path& folder);

// Throws InputError if it is damaged, or if `present` cannot go on from it.
Resume open_checkpoint(const std::filesystem::path& checkpoint, const Recipe& present);

// The same task with the checkpoint's model and tokenizer.
tasks::Options resumed_task(tasks::Options task, const std::filesystem::path& checkpoint);

// That of the checkpoint's run. Empty if it cannot be read, which open_checkpoint explains.
std::optional<Precision> precision_of_run(const std::filesystem::path& checkpoint);

}  // namespace mezzo::train

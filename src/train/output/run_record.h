#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "train/loop/ending.h"
#include "train/loop/plan.h"
#include "train/output/output_folder.h"
#include "train/output/progress.h"
#include "train/resuming/recipe.h"
#include "train/resuming/resume.h"

namespace mezzo::train {

// What a run tells of itself in its folder: the logs of its steps, layers.json, run.json and
// report.html.
class RunRecord {
 public:
  // Begins with the checkpoint's record or an empty one, in a folder that is open.
  RunRecord(const OutputFolder& folder, const std::string& run, const Recipe& recipe,
            const Plan& plan, const std::optional<Resume>& resume);

  Progress& progress() { return progress_; }

  // For TensorBoard too, after `step`.
  void write_events(const std::filesystem::path& folder, int64_t step) {
    progress_.report_to(events_.emplace(folder, step));
  }
  void add_evaluation(int64_t step, const Metrics& metrics) {
    if (events_) events_->add(step, "eval", metrics);
  }

  // An entry of layers.json.
  void add_survey(nlohmann::json survey);

  // Writes its part of a checkpoint's state folder.
  void save(const std::filesystem::path& state_folder);

  // Rewrites the files and the report. A run does not end for want of them, so it only warns.
  void publish(std::string_view status, std::string_view message = "");
  void publish_end(const Ending& ending);

 private:
  const OutputFolder& folder_;
  nlohmann::json description_;
  nlohmann::json surveys_ = nlohmann::json::array();
  std::optional<EventFile> events_;
  Progress progress_;
};

}  // namespace mezzo::train

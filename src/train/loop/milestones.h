#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "mezzo/train/trainer_options.h"
#include "train/loop/best_metric.h"
#include "train/loop/plan.h"
#include "train/output/output_folder.h"
#include "train/resuming/checkpoints.h"
#include "train/resuming/resume.h"

namespace mezzo::train {

// What happens between steps: evaluations, checkpoints, the choice of the best model and early
// stopping. Writes nothing until a milestone is due.
class Milestones {
 public:
  // These act on the model as it is when they are called.
  struct Model {
    std::function<nlohmann::json()> evaluate;
    Checkpoints::Writer save;
    // Completes a checkpoint that `save` has filled, given the lines of eval_metrics.jsonl. Empty
    // if checkpoints are not to be resumed.
    std::function<void(const std::filesystem::path&, const std::string&)> add_state;
    // Follows each checkpoint that this process has written. May be empty.
    std::function<void(const std::filesystem::path&)> announce;
  };

  // `folder` is null in a process that leaves all writing to another. `rehearsal` shows which
  // metrics there are; it is null without a validation file. Throws InputError if the metric for
  // the best model is not one of them.
  Milestones(const TrainerOptions& options, Plan plan, Model model, OutputFolder* folder,
             const nlohmann::json& rehearsal);
  Milestones(const Milestones&) = delete;
  Milestones& operator=(const Milestones&) = delete;

  // Takes up the evaluations and checkpoints of a run that has got to `step`. Throws InputError if
  // its best model is needed, and is missing or damaged.
  void resume(const Resume& from, int64_t step);

  // Does what is due, and tells whether there was anything. Nothing is done twice for one step, or
  // before the first applied one. The run's last checkpoint waits for save_last_checkpoint, so that
  // the model has the first claim on the disk.
  bool reach(const Position& position);

  bool out_of_patience() const { return metric_ && metric_->out_of_patience(); }
  int64_t plateaus() const { return metric_ ? metric_->plateaus() : 0; }

  // Saves a checkpoint, due or not, and returns its folder.
  std::filesystem::path save_checkpoint(int64_t step);

  // Saves the run's model in the output folder: the best one if that was asked for, or else the
  // present one, of `step`. Returns its results if it has been evaluated, or else null.
  nlohmann::json save_model(int64_t step);

  void save_last_checkpoint(int64_t step);

  // Whether save_model saves the weights of an earlier step than this.
  bool prefers_earlier_model(int64_t step) const {
    return loads_best_ && best_ && best_->step != step;
  }

  // The metric that is followed, if any.
  std::string metric() const { return metric_ ? metric_->name() : ""; }

  // Which model save_model saves, if that is worth saying.
  std::string remark_on_model(int64_t step) const;

  // For train_results.json: the best evaluation, if one was chosen.
  nlohmann::json summary() const;

 private:
  struct Evaluation {
    int64_t step;
    nlohmann::json results;
  };

  // These tell whether it is the best so far.
  bool evaluate(const Position& position);
  bool add(const Evaluation& evaluation);

  void write_checkpoint(const std::filesystem::path& folder) const;

  OutputFolder* folder_;
  bool loads_best_;
  bool last_checkpoint_is_due_ = false;
  Plan plan_;
  Model model_;
  Checkpoints checkpoints_;
  std::optional<BestMetric> metric_;
  std::optional<Evaluation> latest_;
  std::optional<Evaluation> best_;
  std::string lines_;  // Of eval_metrics.jsonl.
};

}  // namespace mezzo::train

#include "train/milestones.h"

#include <cmath>
#include <format>
#include <utility>

#include "io/files/file.h"
#include "mezzo/core/log.h"
#include "train/output_folder.h"

namespace mezzo::train {
namespace {

std::string describe_results(const nlohmann::json& results) {
  std::string text;
  for (const auto& [name, value] : results.items()) {
    if (!value.is_number_float()) continue;
    const auto number = value.get<double>();
    text += std::format("{}{} {}", text.empty() ? "" : ", ", name,
                        std::isnan(number) ? "undefined" : std::format("{:.4g}", number));
  }
  return text;
}

}  // namespace

Milestones::Milestones(const TrainOptions& options, const Plan& plan, Model model,
                       const nlohmann::json& rehearsal)
    : output_dir_(options.output_dir),
      loads_best_(options.milestones.load_best_model_at_end),
      plan_(plan),
      model_(std::move(model)),
      checkpoints_(output_dir_, options.milestones.save_total_limit, model_.save) {
  if (options.milestones.follows_a_metric()) metric_.emplace(options.milestones, rehearsal);
}

void Milestones::reach(const Moment& moment) {
  if (moment.step == 0) return;
  const bool is_new = !latest_ || latest_->step != moment.step;
  const bool is_best = is_new && plan_.evaluation.is_due(moment) && evaluate(moment);
  const bool saves_best = loads_best_ || plan_.saving.strategy == Strategy::best;
  if (plan_.saving.is_due(moment) || (is_best && saves_best)) save_checkpoint(moment.step);
}

bool Milestones::evaluate(const Moment& moment) {
  const Evaluation& evaluation = latest_.emplace(Evaluation{moment.step, model_.evaluate()});
  const bool is_best = metric_ && metric_->add(evaluation.results);
  if (is_best) best_ = evaluation;

  nlohmann::ordered_json line{{"step", moment.step}, {"epoch", moment.epoch}};
  line.update(nlohmann::ordered_json(evaluation.results));
  lines_ += line.dump() + '\n';
  if (model_.save) io::write_file(output_dir_ / kEvalMetricsFile, lines_);

  log(LogLevel::info,
      std::format("step {}: {}{}", moment.step, describe_results(evaluation.results),
                  is_best ? " (the best so far)" : ""));
  if (metric_ && metric_->out_of_patience() && !moment.ends_run) {
    log(LogLevel::info, std::format("stopping early: {} no longer improves", metric_->name()));
  }
  return is_best;
}

std::filesystem::path Milestones::save_checkpoint(int64_t step) {
  if (model_.save) checkpoints_.save(step, best_ ? std::optional(best_->step) : std::nullopt);
  return checkpoints_.folder(step);
}

nlohmann::json Milestones::save_model(int64_t step) {
  if (model_.save) model_.save(output_dir_);
  if (loads_best_ && best_) {
    // A run's checkpoints differ in their weights alone.
    if (model_.save && best_->step != step) checkpoints_.publish_weights(best_->step);
    log(LogLevel::info, std::format("keeping the best model, of step {}", best_->step));
    return best_->results;
  }
  if (loads_best_) {
    log(LogLevel::warning, "the metric for the best model was never defined; keeping the last one");
  }
  return latest_ && latest_->step == step ? latest_->results : nlohmann::json();
}

nlohmann::json Milestones::summary() const {
  if (!metric_ || !best_) return nlohmann::json::object();
  return {{"best_step", best_->step}, {"best_metric", best_->results.at(metric_->name())}};
}

}  // namespace mezzo::train

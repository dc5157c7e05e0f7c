#include "train/loop/milestones.h"

#include <cmath>
#include <format>
#include <limits>
#include <sstream>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "train/output/run_files.h"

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

nlohmann::json results_in(nlohmann::json line) {
  line.erase("step");
  line.erase("epoch");
  for (nlohmann::json& value : line) {
    if (value.is_null()) value = std::numeric_limits<double>::quiet_NaN();
  }
  return line;
}

}  // namespace

Milestones::Milestones(const TrainerOptions& options, Plan plan, Model model, OutputFolder* folder,
                       const nlohmann::json& rehearsal)
    : folder_(folder),
      loads_best_(options.load_best_model_at_end),
      plan_(std::move(plan)),
      model_(std::move(model)),
      checkpoints_(options.output_dir, options.save_total_limit,
                   [this](const std::filesystem::path& path) { write_checkpoint(path); }) {
  if (options.follows_a_metric()) metric_.emplace(options, rehearsal);
}

void Milestones::resume(const Resume& from, int64_t step) {
  lines_ = from.evaluations;
  std::istringstream lines(lines_);
  for (std::string text; std::getline(lines, text);) {
    const nlohmann::json line = io::parse_json(text, from.state(kEvalMetricsFile).string());
    add({line.at("step"), results_in(line)});
  }
  if (folder_ == nullptr) return;
  // Another copy of this step's may be the damaged one that it stands in for.
  std::error_code ignored;
  const bool is_own =
      std::filesystem::equivalent(from.checkpoint, checkpoints_.folder(step), ignored);
  checkpoints_.adopt(from.run, is_own ? step : step - 1);
  if (!loads_best_ || !best_) return;

  std::filesystem::path best = from.checkpoint;
  if (best_->step != step) {
    const std::filesystem::path own = checkpoints_.folder(best_->step);
    best = checkpoints_.has(best_->step) ? own : (best / ".." / own.filename()).lexically_normal();
    if (!std::filesystem::exists(best) || verify_checkpoint(best).run != from.run) {
      fail(
          "the run's best model so far, {}, is gone. Put it back, or leave out "
          "load_best_model_at_end",
          best.string());
    }
  }
  folder_->open();
  checkpoints_.copy_in(best_->step, best);
}

bool Milestones::reach(const Position& position) {
  if (position.step == 0) return false;
  const bool evaluates =
      (!latest_ || latest_->step != position.step) && plan_.evaluation.is_due(position);
  const bool is_best = evaluates && evaluate(position);
  const bool saves_best = loads_best_ || plan_.saving.strategy == Strategy::best;
  const bool saves = plan_.saving.is_due(position) || (is_best && saves_best);
  if (position.ends_run || out_of_patience()) {
    last_checkpoint_is_due_ = last_checkpoint_is_due_ || saves;
  } else if (saves) {
    save_checkpoint(position.step);
  }
  return evaluates || saves;
}

bool Milestones::add(const Evaluation& evaluation) {
  latest_ = evaluation;
  const bool is_best = metric_ && metric_->add(evaluation.results);
  if (is_best) best_ = evaluation;
  return is_best;
}

bool Milestones::evaluate(const Position& position) {
  const Evaluation evaluation{position.step, model_.evaluate()};
  const bool is_best = add(evaluation);

  nlohmann::ordered_json line{{"step", position.step}, {"epoch", position.epoch}};
  line.update(nlohmann::ordered_json(evaluation.results));
  lines_ += line.dump() + '\n';
  if (folder_ != nullptr) io::write_file(folder_->record_folder() / kEvalMetricsFile, lines_);

  log(LogLevel::info,
      std::format("step {}: {}{}", position.step, describe_results(evaluation.results),
                  is_best ? " (the best so far)" : ""));
  return is_best;
}

void Milestones::write_checkpoint(const std::filesystem::path& folder) const {
  model_.save(folder);
  if (model_.add_state) model_.add_state(folder, lines_);
}

std::filesystem::path Milestones::save_checkpoint(int64_t step) {
  if (folder_ != nullptr) {
    const bool is_new = !checkpoints_.has(step);
    checkpoints_.save(step, best_ ? std::optional(best_->step) : std::nullopt);
    folder_->take_over();
    if (is_new && model_.announce) model_.announce(checkpoints_.folder(step));
  }
  return checkpoints_.folder(step);
}

void Milestones::save_last_checkpoint(int64_t step) {
  if (last_checkpoint_is_due_) save_checkpoint(step);
}

nlohmann::json Milestones::save_model(int64_t step) {
  const int64_t chosen = loads_best_ && best_ ? best_->step : step;
  if (folder_ != nullptr) {
    folder_->save_model([&](const std::filesystem::path& staging) {
      model_.save(staging);
      if (chosen != step) checkpoints_.copy_model(chosen, staging);
    });
  }
  if (loads_best_ && best_) return best_->results;
  return latest_ && latest_->step == step ? latest_->results : nlohmann::json();
}

std::string Milestones::remark_on_model(int64_t step) const {
  if (!metric_) return "";
  if (!best_) return std::format("The saved model is the last, as {} was never defined", metric());
  if (loads_best_) return std::format("The saved model is the best, of step {}", best_->step);
  if (best_->step == step) return "";
  return message(
      "The saved model is the last; @load_best_model_at_end would have kept the "
      "best, of step {}",
      best_->step);
}

nlohmann::json Milestones::summary() const {
  if (!metric_ || !best_) return nlohmann::json::object();
  return {{"best_step", best_->step}, {"best_metric", best_->results.at(metric_->name())}};
}

}  // namespace mezzo::train

#include "train/loop/fit.h"

#include <csignal>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <format>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "mezzo/io/tensor_file.h"
#include "train/inference.h"
#include "train/loop/ending.h"
#include "train/loop/interrupt.h"
#include "train/loop/milestones.h"
#include "train/loop/stepper.h"
#include "train/output/layer_ranges.h"
#include "train/output/run_files.h"
#include "train/output/run_record.h"
#include "train/resuming/stock_state.h"
#include "train/runtime/machine.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// A survey costs about a step, which a shorter run would feel, and would show little change.
constexpr int64_t kStepsWorthASecondSurvey = 100;

// Whether any process has been asked to stop. Throws Interrupted if one has received a signal.
bool agree_to_stop(const Processes& processes, bool is_asked) {
  double interrupts = InterruptGuard::pending() == SIGINT ? 1 : 0;
  double terminations = InterruptGuard::pending() == SIGTERM ? 1 : 0;
  double requests = is_asked ? 1 : 0;
  processes.add_up(interrupts, terminations, requests);
  if (interrupts + terminations > 0) {
    throw Interrupted(terminations > 0 ? SIGTERM : SIGINT, "interrupted");
  }
  return requests > 0;
}

class Loop {
 public:
  explicit Loop(const Run& run) : run_(run), stepper_(run.task, run.runtime, run.options) {
    if (run.options.loss_scale && !stores_fp16(run.runtime.precision)) {
      log(LogLevel::warning,
          message("@loss_scale changes nothing in {}", to_string(run.runtime.precision)));
    }
    if (!run.resume) return;
    stepper_.amp().load_state(load_tensors(run.resume->state(kOptimizerFile)));
    if (const auto& stock = run.options.optimizer.stock()) {
      load_stock_state(*stock, run.resume->state(kStockOptimizerFile));
    }
    if (applied_steps() > stepper_.plan().steps()) {
      fail(
          "{} is past the end of a run of {} steps. Raise @max_steps or @num_train_epochs, or "
          "resume from an earlier checkpoint",
          run.resume->checkpoint.string(), stepper_.plan().steps());
    }
  }

  TrainingResult fit() {
    try {
      return train_and_score();
    } catch (const Interrupted& interrupted) {
      publish("interrupted", interrupted.what());
      throw;
    } catch (const InputError& error) {
      publish("failed", error.what());
      throw;
    } catch (const NumericalError& error) {
      // Other processes would end the job before a survey was done.
      record_failure(error, /*with_survey=*/run_.runtime.processes.alone());
      throw;
    } catch (const std::exception& error) {
      record_failure(error, /*with_survey=*/false);
      throw;
    }
  }

 private:
  bool validates() const { return run_.task.size(Split::validation) > 0; }
  int64_t applied_steps() { return stepper_.amp().applied_steps(); }

  TrainingResult train_and_score() {
    const nlohmann::json rehearsal = validates() ? rehearse_now() : nlohmann::json();
    Milestones milestones(run_.options, stepper_.plan(), milestone_actions(), run_.folder,
                          rehearsal);
    if (run_.resume) milestones.resume(*run_.resume, applied_steps());

    std::optional<InterruptGuard> guard;
    if (run_.options.handles_signals) guard.emplace();
    open_record();
    if (!run_.resume) survey();
    publish("running");
    announce();
    try {
      run_steps(milestones);
    } catch (const Interrupted& interrupted) {
      if (record_) record_->progress().flush();
      const fs::path checkpoint = milestones.save_checkpoint(applied_steps());
      throw Interrupted(interrupted.signal(), describe_interruption(checkpoint));
    }
    return save_and_score(milestones);
  }

  void announce() {
    const Plan& plan = stepper_.plan();
    log(LogLevel::info,
        std::format("training for {} steps ({} an epoch, {} of warm-up)", plan.steps(),
                    stepper_.steps_per_epoch(), plan.schedule.warmup_steps));
    if (!run_.resume) return;
    log(LogLevel::info, std::format("resuming from {}, after step {}",
                                    run_.resume->checkpoint.string(), applied_steps()));
  }

  // Milestones come first, as the signal that ended an earlier attempt may have cut them short.
  void run_steps(Milestones& milestones) {
    while (!stepper_.is_done()) {
      if (milestones.reach(stepper_.position())) publish("running");
      if (milestones.out_of_patience()) break;
      if (agree_to_stop(run_.runtime.processes, run_.is_asked_to_stop)) break;
      stepper_.amp().set_plateaus(milestones.plateaus());
      auto [result, step] = stepper_.step();
      if (record_) {
        step.seconds += record_->progress().seconds();
        record_->progress().add(step);
      }
      if (run_.callbacks.on_step) run_.callbacks.on_step(applied_steps(), result);
    }
    if (record_) record_->progress().flush();
    stepper_.amp().finish();
    Position end = stepper_.position();
    end.ends_run = true;
    milestones.reach(end);
  }

  TrainingResult save_and_score(Milestones& milestones) {
    nlohmann::json results = save_model(milestones);
    if (record_) write_results(record_->progress(), milestones);
    // The model is worth its evaluation even if there is no room for a checkpoint.
    std::string unsaved;
    try {
      milestones.save_last_checkpoint(applied_steps());
    } catch (const std::runtime_error& error) {
      unsaved = error.what();
    }
    try {
      agree_to_stop(run_.runtime.processes, false);
      if (validates() && results.is_null()) results = evaluate_now();
    } catch (const Interrupted& interrupted) {
      if (unsaved.empty()) milestones.save_checkpoint(applied_steps());
      throw Interrupted(interrupted.signal(), "interrupted after training; the model is saved");
    }
    if (record_ && validates()) save_evaluation(results);
    if (!unsaved.empty()) {
      throw std::runtime_error(std::format("the model is saved in {}, but {}",
                                           run_.options.output_dir.string(), unsaved));
    }
    if (applied_steps() >= kStepsWorthASecondSurvey) survey();
    if (record_) conclude(*record_, milestones);
    if (milestones.prefers_earlier_model(applied_steps())) load_saved_model();
    run_.task.model().eval();
    return {applied_steps(), stepper_.amp().skipped_steps(),
            validates() ? std::optional(evaluation_of(results)) : std::nullopt};
  }

  void save_evaluation(nlohmann::json results) const {
    if (results.contains(kConfusionKey))
      run_.folder->save_results(kConfusionFile, results[kConfusionKey]);
    results.erase(kConfusionKey);
    run_.folder->save_results(kEvalResultsFile, results);
  }

  // The other processes may not see rank 0's folder.
  void load_saved_model() const {
    if (run_.folder != nullptr) run_.task.load(run_.options.output_dir);
    const auto& communicator = run_.runtime.processes.communicator();
    if (!communicator) return;
    for (const auto& tensors : {run_.task.model().parameters(), run_.task.model().buffers()}) {
      for (const at::Tensor& tensor : tensors) {
        const at::Tensor dense = tensor.detach().contiguous();
        communicator->broadcast(dense, 0);
        tensor.detach().copy_(dense);
      }
    }
  }

  nlohmann::json save_model(Milestones& milestones) {
    try {
      if (run_.folder != nullptr) run_.folder->check();
    } catch (const InputError& error) {
      // Someone has put files there during the run.
      const fs::path checkpoint = milestones.save_checkpoint(applied_steps());
      fail("{}. The run so far is in {}", error.what(), checkpoint.string());
    }
    try {
      return milestones.save_model(applied_steps());
    } catch (const std::system_error& error) {
      throw std::runtime_error(std::format("the model was not saved: {}", error.what()));
    }
  }

  nlohmann::json rehearse_now() const {
    nlohmann::json results = rehearse(run_.task, run_.runtime, run_.options);
    run_.task.model().train();
    return results;
  }

  nlohmann::json evaluate_now() {
    nlohmann::json results = evaluate(run_.task, run_.runtime, run_.options);
    if (record_) record_->add_evaluation(applied_steps(), evaluation_of(results).metrics);
    if (run_.callbacks.on_evaluation) {
      run_.callbacks.on_evaluation(applied_steps(), evaluation_of(results).metrics);
    }
    run_.task.model().train();
    return results;
  }

  Milestones::Model milestone_actions() {
    Milestones::Model model{.evaluate = [this] { return evaluate_now(); }};
    model.save = [this](const fs::path& folder) { run_.task.save(folder); };
    model.announce = run_.callbacks.on_checkpoint;
    if (!run_.options.save_only_model) {
      model.add_state = [this](const fs::path& checkpoint, const std::string& evaluations) {
        add_state(checkpoint, evaluations);
      };
    }
    return model;
  }

  void add_state(const fs::path& checkpoint, const std::string& evaluations) {
    const fs::path state = checkpoint / kStateFolder;
    io::create_folder(state);
    save_tensors(state / kOptimizerFile, stepper_.amp().state());
    if (const auto& stock = run_.options.optimizer.stock()) {
      save_stock_state(*stock, state / kStockOptimizerFile);
    }
    io::write_json(state / kRecipeFile, run_.recipe);
    io::write_file(state / kEvalMetricsFile, evaluations);
    if (record_) record_->save(state);
    write_manifest(checkpoint, run_.id);
  }

  std::string describe_interruption(const fs::path& checkpoint) const {
    return std::format("interrupted. The run so far is in {}{}", checkpoint.string(),
                       run_.options.save_only_model
                           ? message(", which @save_only_model leaves unfit to resume")
                           : message("; add @resume_from_checkpoint=latest_checkpoint to go on"));
  }

  void write_results(const Progress& progress, const Milestones& milestones) {
    const MixedPrecision& amp = stepper_.amp();
    nlohmann::json results{{"train_samples", run_.task.size(Split::train)},
                           {"train_loss", progress.mean_loss()},
                           {"applied_steps", amp.applied_steps()},
                           {"planned_steps", stepper_.plan().steps()},
                           {"skipped_steps", amp.skipped_steps()},
                           {"precision", to_string(run_.runtime.precision)},
                           {"tokens_per_second", progress.tokens_per_second()},
                           {"peak_memory_bytes", peak_memory_bytes()}};
    results.update(milestones.summary());
    results.update(facts_of(run_.task, Split::train));
    run_.folder->save_results(kTrainResultsFile, results);
  }

  std::string stopped_as(const Milestones& milestones) const {
    if (stepper_.is_done()) return "";
    return milestones.out_of_patience() ? milestones.metric() + " no longer improved"
                                        : "the program asked";
  }

  void conclude(RunRecord& record, const Milestones& milestones) {
    const Progress& progress = record.progress();
    Ending ending = describe_ending(stepper_.plan(), progress.losses(), stopped_as(milestones));
    if (std::string remark = milestones.remark_on_model(applied_steps()); !remark.empty()) {
      ending.remarks.push_back(std::move(remark));
    }
    record.publish_end(ending);
    log(ending.kind == "loss_rose" ? LogLevel::warning : LogLevel::info,
        std::format("saved {}: {} steps applied, {} skipped, mean loss {:.4g}, {:.0f} tokens/s{}{}",
                    run_.options.output_dir.string(), applied_steps(),
                    stepper_.amp().skipped_steps(), progress.mean_loss(),
                    progress.tokens_per_second(), ending.remarks.empty() ? "" : ". ",
                    ending.text()));
  }

  void open_record() {
    if (run_.folder == nullptr || record_) return;
    run_.folder->open();
    record_.emplace(*run_.folder, run_.id, run_.recipe, stepper_.plan(), run_.resume);
    if (!run_.options.logging_dir.empty())
      record_->write_events(run_.options.logging_dir, applied_steps());
  }

  void publish(std::string_view status, std::string_view message = "") {
    if (record_) record_->publish(status, message);
  }

  void survey() {
    if (!record_) return;
    record_->add_survey(
        survey_layers(run_.task, run_.runtime.precision, run_.options, stepper_.amp()));
  }

  // Whatever goes wrong here must not hide `failure`.
  void record_failure(const std::exception& failure, bool with_survey) {
    try {
      open_record();
      publish("failed", failure.what());
      if (record_) record_->progress().flush();
      if (!with_survey) return;
      survey();
      publish("failed", failure.what());
    } catch (const std::exception& error) {
      log(LogLevel::warning, std::format("the report is incomplete: {}", error.what()));
    }
  }

  Run run_;
  Stepper stepper_;
  std::optional<RunRecord> record_;  // On rank 0, once the input has been accepted.
};

}  // namespace

TrainingResult fit(const Run& run) {
  return Loop(run).fit();
}

}  // namespace mezzo::train

#include "train/trainer.h"

#include <ATen/Context.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <format>
#include <optional>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/log.h"
#include "mezzo/models/gradient_checkpointing.h"
#include "train/data_order.h"
#include "train/inference.h"
#include "train/interrupt.h"
#include "train/machine.h"
#include "train/milestones.h"
#include "train/output_folder.h"
#include "train/plan.h"
#include "train/progress.h"

namespace mezzo::train {
namespace {

LossScalerOptions loss_scaler(Precision precision, const TrainOptions& options) {
  if (!options.static_loss_scale) return {};
  if (precision != Precision::fp16) {
    log(LogLevel::warning, std::format("--loss_scale changes nothing in {}", to_string(precision)));
  }
  return {.initial_scale = *options.static_loss_scale, .dynamic = false};
}

// The signal that any process has received, or 0.
int agreed_signal(const Processes& processes) {
  double interrupts = InterruptGuard::pending() == SIGINT ? 1 : 0;
  double terminations = InterruptGuard::pending() == SIGTERM ? 1 : 0;
  processes.add_up(interrupts, terminations);
  if (terminations > 0) return SIGTERM;
  return interrupts > 0 ? SIGINT : 0;
}

// Adds a step's gradients, from this process's share of each batch. Returns its tokens.
int64_t run_window(tasks::Task& task, tasks::Training training, const std::vector<Rows>& batches) {
  const Processes& processes = training.processes;
  int64_t own_tokens = 0;
  for (const Rows& rows : batches) {
    if (processes.alone()) InterruptGuard::throw_if_pending();
    const auto [begin, size] = processes.share_of(std::ssize(rows));
    const Rows own = task.divides_batches_itself() ? rows : rows.subspan(begin, size);
    training.micro_batch.last = &rows == &batches.back();
    if (own.empty()) {
      training.amp.backward([] { return Loss{.count = 0}; });
    } else {
      own_tokens += task.backward(own, training);
    }
  }
  return own_tokens;
}

// A signal throws Interrupted, and leaves the weights of the last applied step. Only rank 0 has a
// `progress`.
void run_steps(tasks::Task& task, tasks::Training training, DataOrder& order, const Plan& plan,
               std::optional<Progress>& progress, Milestones& milestones) {
  using Clock = std::chrono::steady_clock;
  MixedPrecision& amp = training.amp;
  const int64_t windows_per_epoch = order.windows_per_epoch();
  std::chrono::duration<double> elapsed{};  // In steps, not in milestones.
  Moment moment;

  for (int64_t window = 0; !milestones.out_of_patience(); ++window) {
    if (const int signal = agreed_signal(training.processes); signal != 0) {
      throw Interrupted(signal, "interrupted");
    }
    const Clock::time_point start = Clock::now();
    training.epoch = window / windows_per_epoch;
    auto tokens = static_cast<double>(run_window(task, training, order.window(window)));
    const StepResult step = amp.step();
    training.processes.add_up(tokens);
    elapsed += Clock::now() - start;
    if (progress) {
      progress->add({.applied = step.applied,
                     .loss = step.loss,
                     .grad_norm = step.grad_norm,
                     .learning_rate = step.learning_rate,
                     .loss_scale = step.loss_scale,
                     .tokens = static_cast<int64_t>(tokens),
                     .seconds = elapsed.count()});
    }

    moment = {.step = amp.applied_steps(),
              .epoch = static_cast<double>(window + 1) / static_cast<double>(windows_per_epoch),
              .ends_epoch = (window + 1) % windows_per_epoch == 0};
    if (plan.steps_done(amp.applied_steps(), amp.skipped_steps()) >= plan.steps()) break;
    milestones.reach(moment);
  }
  if (progress) progress->flush();
  amp.finish();
  moment.ends_run = true;
  milestones.reach(moment);
}

void write_results(const tasks::Task& task, const MixedPrecision& amp, Precision precision,
                   const Progress& progress, const Milestones& milestones,
                   const std::filesystem::path& folder) {
  nlohmann::json results{{"train_samples", task.size(tasks::Split::train)},
                         {"truncated_samples", task.truncated()},
                         {"train_loss", progress.mean_loss()},
                         {"applied_steps", amp.applied_steps()},
                         {"skipped_steps", amp.skipped_steps()},
                         {"precision", to_string(precision)},
                         {"tokens_per_second", progress.tokens_per_second()},
                         {"peak_memory_bytes", peak_memory_bytes()}};
  results.update(milestones.summary());
  io::write_json(folder / kTrainResultsFile, results);
  log(LogLevel::info,
      std::format("saved {}: {} steps applied, {} skipped, mean loss {:.4g}, {:.0f} tokens/s",
                  folder.string(), amp.applied_steps(), amp.skipped_steps(), progress.mean_loss(),
                  progress.tokens_per_second()));
}

}  // namespace

nlohmann::json fit(tasks::Task& task, Precision precision, const RunOptions& run,
                   const TrainOptions& options, const Processes& processes,
                   const nlohmann::json& rehearsal) {
  const std::filesystem::path& folder = options.output_dir;
  const bool writes = processes.rank() == 0;
  // Each process draws dropout masks of its own.
  if (!writes) at::manual_seed(tasks::random_for_row(options.seed, 0, processes.rank())());
  DataOrder order(task.size(tasks::Split::train), options.batch_size * processes.size(),
                  options.accumulation_steps, options.seed);
  const Plan plan = make_plan(options, order.windows_per_epoch());
  task.model().train();
  if (options.gradient_checkpointing) set_gradient_checkpointing(task.model());
  MixedPrecision amp(task.model(), {.precision = precision,
                                    .optimizer = options.optimizer,
                                    .max_grad_norm = options.max_grad_norm,
                                    .schedule = plan.schedule,
                                    .loss_scaler = loss_scaler(precision, options),
                                    .range_scaling = run.range_scaling,
                                    .communicator = processes.communicator()});
  const auto evaluate_between_steps = [&] {
    nlohmann::json results = evaluate(task, precision, run, processes);
    task.model().train();
    return results;
  };
  Milestones::Model model{.evaluate = evaluate_between_steps};
  if (writes) model.save = [&](const std::filesystem::path& path) { task.save(path); };
  Milestones milestones(options, plan, model, rehearsal);

  const InterruptGuard guard;
  std::optional<Progress> progress;
  if (writes) {
    io::create_folder(folder);
    std::filesystem::remove(folder / kEvalMetricsFile);  // An earlier run's.
    progress.emplace(folder / kMetricsFile, plan);
  }
  log(LogLevel::info,
      std::format("training for {} steps ({} an epoch, {} of warm-up)", plan.steps(),
                  order.windows_per_epoch(), plan.schedule.warmup_steps));
  try {
    run_steps(task, {amp, precision, run.range_scaling, options.seed, 0, processes}, order, plan,
              progress, milestones);
  } catch (const NumericalError&) {
    if (progress) progress->flush();
    throw;
  } catch (const Interrupted& interrupted) {
    if (progress) progress->flush();
    throw Interrupted(interrupted.signal(),
                      std::format("interrupted. The model so far is in {}; it holds no optimizer "
                                  "state, so it cannot resume this run exactly",
                                  milestones.save_checkpoint(amp.applied_steps()).string()));
  }

  if (writes) {
    // These would describe an earlier model; the second, how a retriever pools.
    std::filesystem::remove(folder / kEvalResultsFile);
    std::filesystem::remove(folder / "modules.json");
  }
  nlohmann::json evaluation = milestones.save_model(amp.applied_steps());
  if (progress) write_results(task, amp, precision, *progress, milestones, folder);
  if (const int signal = agreed_signal(processes); signal != 0) {
    throw Interrupted(signal, "interrupted after training; the model is saved");
  }
  return evaluation;
}

}  // namespace mezzo::train

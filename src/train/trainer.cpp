#include "train/trainer.h"

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <format>

#include <nlohmann/json.hpp>

#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/log.h"
#include "train/data_order.h"
#include "train/interrupt.h"
#include "train/machine.h"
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

// Returns early on a signal, with the weights of the last applied step.
void run_steps(tasks::Task& task, tasks::Training training, DataOrder& order, const Plan& plan,
               Progress& progress) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  MixedPrecision& amp = training.amp;

  while (plan.steps_done(amp.applied_steps(), amp.skipped_steps()) < plan.steps()) {
    int64_t tokens = 0;
    const int64_t window = amp.applied_steps() + amp.skipped_steps();
    training.epoch = window / order.windows_per_epoch();
    for (const Rows rows : order.window(window)) {
      if (InterruptGuard::pending() != 0) return;
      tokens += task.backward(rows, training);
    }
    const StepResult step = amp.step();
    progress.add({.applied = step.applied,
                  .loss = step.loss,
                  .grad_norm = step.grad_norm,
                  .learning_rate = step.learning_rate,
                  .loss_scale = step.loss_scale,
                  .tokens = tokens,
                  .seconds = std::chrono::duration<double>(Clock::now() - start).count()});
  }
}

}  // namespace

void fit(tasks::Task& task, Precision precision, bool range_scaling, const TrainOptions& options) {
  const std::filesystem::path& folder = options.output_dir;
  const int64_t records = task.size(tasks::Split::train);
  DataOrder order(records, options.batch_size, options.accumulation_steps, options.seed);
  const Plan plan = make_plan(options, order.windows_per_epoch());
  task.model().train();
  MixedPrecision amp(task.model(), {.precision = precision,
                                    .optimizer = options.optimizer,
                                    .max_grad_norm = options.max_grad_norm,
                                    .schedule = plan.schedule,
                                    .loss_scaler = loss_scaler(precision, options),
                                    .range_scaling = range_scaling});

  const InterruptGuard guard;
  io::create_folder(folder);
  Progress progress(folder / kMetricsFile, plan);
  log(LogLevel::info,
      std::format("training for {} steps ({} an epoch, {} of warm-up)", plan.steps(),
                  order.windows_per_epoch(), plan.schedule.warmup_steps));
  try {
    run_steps(task, {amp, precision, range_scaling, options.seed, 0}, order, plan, progress);
  } catch (const NumericalError&) {
    progress.flush();
    throw;
  }
  progress.flush();

  if (const int signal = InterruptGuard::pending(); signal != 0) {
    const auto checkpoint = folder / std::format("{}{}", kCheckpointPrefix, amp.applied_steps());
    task.save(checkpoint);
    throw Interrupted(signal, std::format("interrupted. The model so far is in {}; it holds no "
                                          "optimizer state, so it cannot resume this run exactly",
                                          checkpoint.string()));
  }
  amp.finish();

  std::filesystem::remove(folder / kEvalResultsFile);  // An earlier model's.
  task.save(folder);
  io::write_json(folder / kTrainResultsFile, {{"train_samples", records},
                                              {"truncated_samples", task.truncated()},
                                              {"train_loss", progress.mean_loss()},
                                              {"applied_steps", amp.applied_steps()},
                                              {"skipped_steps", amp.skipped_steps()},
                                              {"precision", to_string(precision)},
                                              {"tokens_per_second", progress.tokens_per_second()},
                                              {"peak_memory_bytes", peak_memory_bytes()}});
  log(LogLevel::info,
      std::format("saved {}: {} steps applied, {} skipped, mean loss {:.4g}, {:.0f} tokens/s",
                  folder.string(), amp.applied_steps(), amp.skipped_steps(), progress.mean_loss(),
                  progress.tokens_per_second()));
  if (const int signal = InterruptGuard::pending(); signal != 0) {
    throw Interrupted(signal, "interrupted after training; the model is saved");
  }
}

}  // namespace mezzo::train

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "mezzo/amp/diagnosis.h"
#include "mezzo/core/export.h"
#include "mezzo/train/task.h"
#include "mezzo/train/task_options.h"
#include "mezzo/train/trainer_options.h"

namespace MEZZO_PUBLIC mezzo {

struct Evaluation {
  Metrics metrics;
  std::string json;  ///< One line, with the keys of `eval_results.json`.
};

struct TrainingResult {
  int64_t applied_steps = 0;
  int64_t skipped_steps = 0;
  std::optional<Evaluation> evaluation{};  ///< Of the saved model, if there are validation records.
};

/// Each may be empty. They run on the thread of `fit`, and an exception ends the run as failed.
/// `step` counts applied steps.
struct Callbacks {
  /// After each step, applied or not, in every process.
  std::function<void(int64_t step, const StepResult& result)> on_step{};
  /// In every process.
  std::function<void(int64_t step, const Metrics& metrics)> on_evaluation{};
  /// Once a checkpoint is whole, in the process that wrote it.
  std::function<void(const std::filesystem::path& checkpoint)> on_checkpoint{};
};

/// The loop of the `mezzo` command: accumulation, evaluation, checkpoints, the best model, exact
/// resuming, progress and the report. It moves the model to its device and seeds LibTorch's
/// generator. With a communicator, every process makes the same calls, and only rank 0 writes.
///
/// Its calls throw InputError for bad options or input, and NumericalError, naming the layer, if
/// the model stops being finite.
class Trainer {
 public:
  /// For one of Mezzo's tasks. Its files are read, and its model loaded, on first use.
  explicit Trainer(const TaskOptions& task, TrainerOptions options = {}, Callbacks callbacks = {});
  /// For a task of your own.
  explicit Trainer(std::shared_ptr<Task> task, TrainerOptions options = {},
                   Callbacks callbacks = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Trains, once, and saves the model into `output_dir`. However the run ends, it leaves a report;
  /// only refused input writes nothing. On a signal to any process, it saves a checkpoint and
  /// throws Interrupted. Afterwards the task has the weights that were saved, and is in evaluation
  /// mode. With test records, one of Mezzo's tasks then writes `predictions.jsonl` there.
  TrainingResult fit();

  /// Makes `fit` end before its next step, as if that were the end of the run. Any thread of any
  /// process may call it.
  void stop();

  /// Scores the validation records.
  Evaluation evaluate();

  /// Writes the task's line for each test record, in order. Only rank 0 writes. Mezzo's tasks read
  /// the records as they go, so they predict once.
  void predict(std::ostream& out);

  /// Tries the first `batches` of the run in every precision that the device has, as one step, in
  /// this process alone. Changes no weight.
  PrecisionCheck check(int64_t batches = 3);

  /// With its model on the device and, to resume, with the checkpoint's weights.
  Task& task();

 private:
  class MEZZO_PRIVATE Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace MEZZO_PUBLIC mezzo

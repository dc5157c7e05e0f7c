#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "mezzo/amp/optimizer.h"
#include "mezzo/amp/schedule.h"
#include "mezzo/core/export.h"
#include "mezzo/core/precision.h"

namespace MEZZO_PUBLIC mezzo {

class Communicator;

/// When to log, evaluate or save. `best` saves at each evaluation that beats the earlier ones.
enum class Strategy : std::uint8_t { no, steps, epoch, best };

/// The names and defaults are those of Transformers' `TrainingArguments`, and of the command's
/// flags. A number of steps that is below 1 is a share of the run.
struct TrainerOptions {
  std::filesystem::path output_dir{};  ///< Only `fit` needs one.
  bool overwrite_output_dir = false;
  std::filesystem::path resume_from_checkpoint{};  ///< See `latest_checkpoint`.

  std::optional<Precision> precision{};  ///< Default: the device's faster 16-bit type.
  bool range_scaling = true;
  std::optional<double> loss_scale{};         ///< For fp16. Default: dynamic.
  std::optional<Precision> eval_precision{};  ///< Default: that of training.
  std::set<Precision> avoided_precisions{};   ///< With no `precision`, fp32 stands in for these.

  OptimizerChoice optimizer = AdamW{};
  double max_grad_norm = 1;  ///< 0 turns clipping off.
  Decay lr_scheduler_type = Decay::linear;
  ScheduleArguments lr_scheduler_kwargs{};
  double warmup_steps = 0;
  std::optional<double> warmup_ratio{};  ///< Replaces `warmup_steps`.

  double num_train_epochs = 3;
  int64_t max_steps = -1;  ///< If positive, replaces the epochs and counts only applied steps.
  int64_t per_device_train_batch_size = 8;
  int64_t per_device_eval_batch_size = 8;
  int64_t gradient_accumulation_steps = 1;
  bool gradient_checkpointing = false;
  bool group_by_length = false;
  uint64_t seed = 42;                   ///< For dropout, the order, and a head that Mezzo makes.
  std::optional<uint64_t> data_seed{};  ///< For the order, in place of `seed`.

  Strategy logging_strategy = Strategy::steps;
  double logging_steps = 500;
  bool logging_first_step = false;
  std::filesystem::path logging_dir{};  ///< If set, TensorBoard's event files go there.
  Strategy eval_strategy = Strategy::no;
  double eval_steps = 0;  ///< 0 means `logging_steps`.
  Strategy save_strategy = Strategy::steps;
  double save_steps = 500;       ///< 0 means never.
  int64_t save_total_limit = 0;  ///< 0 keeps all.
  bool save_only_model = false;
  bool load_best_model_at_end = false;
  std::string metric_for_best_model{};      ///< Empty means the loss.
  std::optional<bool> greater_is_better{};  ///< Default: unless it is a loss, mse or perplexity.
  std::optional<int64_t> early_stopping_patience{};

  std::string device{};          ///< "cpu", "cuda" or "cuda:N". Default: a GPU if there is one.
  std::optional<int> threads{};  ///< Sets LibTorch's number, for the whole process.
  bool full_determinism = false;
  /// The processes to train with, for tensors on the CPU. NCCL is added for GPUs.
  std::shared_ptr<Communicator> communicator{};
  int64_t ddp_timeout = 1800;  ///< Seconds that a GPU waits for those of other processes.
  /// Lets `fit` take over SIGINT, SIGTERM, SIGUSR1 and SIGHUP, to save a checkpoint and stop.
  bool handles_signals = true;

  /// Whether the run keeps track of its best evaluation.
  bool follows_a_metric() const;

  /// Throws InputError, naming the option, if one is out of range or they contradict each other.
  void validate() const;
};

/// The last checkpoint of the run in `output_dir`. Empty if there is none, which starts a new run.
std::filesystem::path latest_checkpoint(const std::filesystem::path& output_dir);

}  // namespace MEZZO_PUBLIC mezzo

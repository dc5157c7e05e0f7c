#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "mezzo/amp/optimizer.h"
#include "mezzo/amp/schedule.h"
#include "mezzo/core/precision.h"

// The defaults are those of Transformers' TrainingArguments.
namespace mezzo::train {

// `any` is a GPU if there is one.
enum class DeviceKind : std::uint8_t { any, cpu, cuda };

struct DeviceOptions {
  DeviceKind kind = DeviceKind::any;
  std::optional<int> index;
};

// For everything that runs a model.
struct RunOptions {
  DeviceOptions device;
  std::optional<Precision> precision;
  std::set<Precision> declined;  // With no `precision`, fp32 stands in for any of these.
  bool range_scaling = true;
  std::optional<int> threads;
  int64_t eval_batch_size = 8;
  std::optional<Precision> eval_precision;  // If it is not that of training.
  bool needs_determinism = false;
  int64_t gpu_timeout_seconds = 1800;  // How long a GPU waits for those of other processes.
};

// When to log, evaluate or save. `best` saves at each evaluation that beats the earlier ones.
enum class Strategy : std::uint8_t { no, steps, epoch, best };

// A count of steps is, below 1, a share of the run.
struct MilestoneOptions {
  Strategy eval_strategy = Strategy::no;
  double eval_steps = 0;  // 0 means logging_steps.
  Strategy save_strategy = Strategy::steps;
  double save_steps = 500;       // 0 means never.
  int64_t save_total_limit = 0;  // 0 means none.
  bool save_only_model = false;

  bool load_best_model_at_end = false;
  std::string metric_for_best_model;  // Empty means the loss.
  std::optional<bool> greater_is_better;
  std::optional<int64_t> early_stopping_patience;

  bool follows_a_metric() const {
    return eval_strategy != Strategy::no &&
           (load_best_model_at_end || !metric_for_best_model.empty() ||
            early_stopping_patience.has_value() || save_strategy == Strategy::best);
  }
};

struct TrainOptions {
  std::filesystem::path output_dir;
  bool overwrite_output_dir = false;
  std::filesystem::path resume_from;  // A checkpoint.
  bool resume_from_latest = false;    // In `output_dir`.

  OptimizerChoice optimizer = AdamW{};
  double max_grad_norm = 1;
  std::optional<double> static_loss_scale;
  Decay decay = Decay::linear;

  int64_t batch_size = 8;
  int64_t accumulation_steps = 1;
  bool gradient_checkpointing = false;
  double epochs = 3;
  int64_t max_steps = -1;  // If positive, replaces `epochs` and counts only applied steps.
  uint64_t seed = 42;

  // Each is a number of steps or, below 1, a share of the run.
  double warmup_steps = 0;
  double logging_steps = 500;
  std::optional<double> warmup_ratio;  // Replaces `warmup_steps`.

  MilestoneOptions milestones;

  Strategy logging_strategy = Strategy::steps;
  bool logging_first_step = false;
  bool group_by_length = false;
  std::optional<uint64_t> data_seed;  // For the order of the records, in place of `seed`.

  bool resumes() const { return resume_from_latest || !resume_from.empty(); }
};

struct CheckOptions {
  int64_t batches = 3;
  bool json = false;
};

}  // namespace mezzo::train

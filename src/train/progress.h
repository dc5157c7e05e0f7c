#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>

#include "io/files/status_line.h"
#include "train/plan.h"

namespace mezzo::train {

struct Step {
  bool applied = false;
  std::optional<double> loss;
  std::optional<double> grad_norm;
  double learning_rate = 0;
  double loss_scale = 1;
  int64_t tokens = 0;
  double seconds = 0;  // Spent in steps so far.
};

// Follows a run's steps into metrics.jsonl, the log and the status line.
// A mean loss is over applied steps; a skipped one counts only in the totals.
class Progress {
 public:
  Progress(std::filesystem::path metrics_file, const Plan& plan);

  void add(const Step& step);

  // Logs the steps that have been applied since the last line, if any.
  void flush();

  double mean_loss() const { return loss_sum_ / static_cast<double>(applied_); }
  double tokens_per_second() const { return static_cast<double>(tokens_) / seconds_; }

 private:
  void show(const Step& step);

  std::filesystem::path path_;
  std::ofstream file_;
  Plan plan_;
  io::StatusLine status_;

  int64_t applied_ = 0;
  int64_t skipped_ = 0;
  int64_t tokens_ = 0;
  double seconds_ = 0;
  double loss_sum_ = 0;

  Step last_applied_;
  int64_t unlogged_steps_ = 0;
  double unlogged_loss_sum_ = 0;
};

}  // namespace mezzo::train

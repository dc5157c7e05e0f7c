#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/files/status_line.h"
#include "train/loop/plan.h"
#include "train/output/event_file.h"

namespace mezzo::train {

struct Step {
  std::optional<double> loss;
  std::optional<double> grad_norm;
  double learning_rate = 0;
  double loss_scale = 1;
  int64_t tokens = 0;
  double seconds = 0;   // Spent in steps so far.
  std::string skipped;  // Why, or empty if it was applied.
  std::string overflow_in;
};

// Follows a run's steps into steps.jsonl, metrics.jsonl, the log and the status line.
// A mean loss is over applied steps; a skipped one counts only in the totals.
class Progress {
 public:
  Progress(const std::filesystem::path& folder, Plan plan);

  void add(const Step& step);

  // Adds the steps in a file from copy_steps, and keeps them out of the log.
  void replay(const std::filesystem::path& steps_file);
  void copy_steps(const std::filesystem::path& destination);

  // The lines of metrics.jsonl go there too, from now on. It must outlive this object.
  void report_to(EventFile& events) { events_ = &events; }

  // Logs the steps that have been applied since the last line, if any.
  void flush();

  double seconds() const { return seconds_; }
  std::span<const double> losses() const { return losses_; }
  double mean_loss() const;
  double tokens_per_second() const { return static_cast<double>(tokens_) / seconds_; }

 private:
  struct Lines {
    explicit Lines(std::filesystem::path file);
    void append(const std::string& line);
    [[noreturn]] void throw_write_error() const;

    std::filesystem::path path;
    std::fstream stream;
  };

  // Whether a line of metrics.jsonl is due.
  bool count(const Step& step);
  // Returns the line for the log.
  std::string write_metrics();
  void show(const Step& step);

  Lines metrics_;
  Lines steps_;
  EventFile* events_ = nullptr;
  Plan plan_;
  io::StatusLine status_;

  int64_t applied_ = 0;
  int64_t skipped_ = 0;
  int64_t tokens_ = 0;
  double seconds_ = 0;
  std::vector<double> losses_;  // Of the applied steps.

  Step last_applied_;
  int64_t unlogged_steps_ = 0;
  double unlogged_loss_sum_ = 0;
};

}  // namespace mezzo::train

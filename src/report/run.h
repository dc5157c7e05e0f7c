#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/series.h"

// What the files of an output folder say about a run. docs/report.md has their formats.
namespace mezzo::report {

enum class Status : std::uint8_t { unknown, running, finished, failed, interrupted };

// The skipped steps that share a cause and a parameter.
struct Skips {
  int64_t count = 0;
  // The steps that had been applied by the first and by the last of them.
  int64_t first_after = 0;
  int64_t last_after = 0;
};

struct History {
  bool every_step = true;  // or one point for each line of metrics.jsonl
  int64_t applied = 0;
  int64_t skipped = 0;
  double seconds = 0;
  // By applied steps.
  Series loss;
  Series grad_norm;
  Series learning_rate;
  // By applied and skipped steps together, so that skips in a row stay apart.
  Series loss_scale;
  Series scale_when_skipped;
  Series tokens_per_second;
  // By cause and parameter. Either is empty if it is not recorded.
  std::map<std::pair<std::string, std::string>, Skips> skips;
};

struct Metric {
  Series during_training;
  std::optional<double> saved_model;
};

// Of a tensor's non-zero magnitudes.
struct Range {
  std::optional<double> largest;  // empty if it is not finite
  double median = 0;
  double low = 0;        // the 1st percentile
  double underflow = 0;  // the share that fp16 rounds to 0
};

struct Layer {
  std::string name;
  Range activation;
  std::optional<Range> gradient;  // without the loss scale
};

struct Survey {
  int64_t step = 0;
  double loss_scale = 1;
  std::vector<Layer> layers;
};

// How many validation records of each actual class got each predicted one.
using Confusion = std::map<std::string, std::map<std::string, int64_t>>;

struct Run {
  Status status = Status::unknown;
  std::string ending;  // How a finished run went, as in "stopped_early".
  std::string message;
  std::string version;
  std::string running_in;
  std::string precision;
  bool range_scaling = false;
  std::optional<int64_t> planned_steps;
  std::string resumed_from;
  std::map<std::string, std::string> settings;

  History history;
  std::map<std::string, Metric> metrics;  // by name, with its "eval_"
  std::string main_metric;                // one of them, or empty
  std::optional<int64_t> eval_samples;
  // What the results say of the records, by key: "unlabelled_samples". Only what is not 0.
  std::map<std::string, std::string> input_facts;
  std::optional<int64_t> best_step;
  std::optional<double> peak_memory_bytes;
  std::vector<Survey> surveys;
  std::map<int64_t, std::string> labels;
  Confusion confusion;
  // The first fault in each file that could not be read whole.
  std::vector<std::string> damage;

  // Empty if it is not recorded. The command records an option with dashes before its name.
  std::string setting(const std::string& option) const {
    for (const auto& [key, value] : settings) {
      if (key.ends_with(option) && key.find_first_not_of('-') == key.size() - option.size()) {
        return value;
      }
    }
    return "";
  }
};

// Throws InputError if the folder holds no run or its run.json is damaged.
Run read_run(const std::filesystem::path& folder);

}  // namespace mezzo::report

#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// What a run writes beside its model, and how to tell those files from others of the same names.
namespace mezzo::train {

constexpr std::string_view kMetricsFile = "metrics.jsonl";
constexpr std::string_view kStepsFile = "steps.jsonl";
constexpr std::string_view kRunFile = "run.json";
constexpr std::string_view kLayersFile = "layers.json";
constexpr std::string_view kReportFile = "report.html";
constexpr std::string_view kEvalMetricsFile = "eval_metrics.jsonl";
constexpr std::string_view kTrainResultsFile = "train_results.json";
constexpr std::string_view kEvalResultsFile = "eval_results.json";
constexpr std::string_view kConfusionFile = "confusion.json";
constexpr std::string_view kPredictionsFile = "predictions.jsonl";
constexpr std::string_view kCheckpointPrefix = "checkpoint-";
// Where a checkpoint lies while it is being removed. A killed run may leave it behind.
constexpr std::string_view kOutgoingCheckpoint = "tmp-checkpoint-old";

// A run's record. The first says whose the others are.
constexpr std::array kRecordFiles{kRunFile,         kStepsFile,  kMetricsFile,
                                  kEvalMetricsFile, kLayersFile, kReportFile};

// Of the run that run.json describes. Both are empty unless Mezzo wrote that file.
struct RecordedRun {
  std::string id;
  std::string status;
};
RecordedRun recorded_run(const std::filesystem::path& folder);

// Whether one of kRecordFiles is there, and does not begin as Mezzo's do. An empty one is not.
bool is_foreign_record(const std::filesystem::path& file);

// Whether some run of Mezzo's wrote it.
bool is_own_checkpoint(const std::filesystem::path& checkpoint);

// What is named checkpoint-N in `folder`, by N.
std::map<int64_t, std::filesystem::path> list_checkpoints(const std::filesystem::path& folder);

}  // namespace mezzo::train

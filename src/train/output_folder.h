#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>

namespace mezzo::train {

constexpr std::string_view kMetricsFile = "metrics.jsonl";
constexpr std::string_view kStepsFile = "steps.jsonl";
constexpr std::string_view kRunFile = "run.json";
constexpr std::string_view kLayersFile = "layers.json";
constexpr std::string_view kEvalMetricsFile = "eval_metrics.jsonl";
constexpr std::string_view kTrainResultsFile = "train_results.json";
constexpr std::string_view kEvalResultsFile = "eval_results.json";
constexpr std::string_view kCheckpointPrefix = "checkpoint-";

// Throws InputError if a run could not write there or, without `overwrite`, would replace a model
// or a checkpoint. Creates nothing.
void check_output_folder(const std::filesystem::path& folder, bool overwrite);

// The checkpoint-N folders in `folder`, by N.
std::map<int64_t, std::filesystem::path> list_checkpoints(const std::filesystem::path& folder);

}  // namespace mezzo::train

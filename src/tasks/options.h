#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "io/text/labelled_texts.h"

namespace mezzo::tasks {

enum class Split : std::uint8_t { train, validation, test };

// What a trained folder remembers, and flags override. Empty or 0 means unset.
struct Settings {
  std::string task;
  int64_t max_seq_length = 0;
  TextColumns columns;
};

struct Options {
  std::string model;  // A folder or a Hub id.
  Settings settings;

  // A task reads those that are set. Without a training file the model must be a trained one.
  std::filesystem::path train_file;
  std::filesystem::path validation_file;
  std::filesystem::path test_file;
  std::optional<int64_t> max_train_samples;
  std::optional<int64_t> max_eval_samples;  // Of the validation or the test file.
};

}  // namespace mezzo::tasks

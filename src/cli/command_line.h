#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mezzo/io/hub.h"
#include "mezzo/train/task_options.h"
#include "mezzo/train/trainer_options.h"

namespace mezzo::cli {

// `print` is for --help and --version.
enum class Verb : std::uint8_t {
  print,
  train,
  evaluate,
  predict,
  merge,
  tokenize,
  check,
  report,
  info
};

struct Command {
  Verb verb = Verb::print;
  std::string text;                // What to print.
  std::vector<std::string> notes;  // On flags that have no effect, a line each.
  HubOptions hub;
  TaskOptions task;
  TrainerOptions trainer;       // Its `output_dir` is also the folder to report on.
  bool resumes_latest = false;  // In that folder.

  // For `check`.
  int64_t batches = 3;
  bool json = false;

  // `check` takes a training command as it stands.
  bool takes_training_flags() const { return verb == Verb::train || verb == Verb::check; }
};

// `words` come after the program's name. Throws InputError, naming the flag, if they are bad.
Command parse_command_line(std::span<const std::string> words);

}  // namespace mezzo::cli

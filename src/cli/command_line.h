#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/files/hub/settings.h"
#include "tasks/options.h"
#include "train/options.h"

namespace mezzo::cli {

// `print` is for --help and --version.
enum class Verb : std::uint8_t { print, train, evaluate, predict, tokenize, check, report, info };

struct Command {
  Verb verb = Verb::print;
  std::string text;                // What to print.
  std::vector<std::string> notes;  // On flags that have no effect, a line each.
  io::HubChoices hub;
  tasks::Options job;
  train::RunOptions run;
  train::TrainOptions training;  // Its `output_dir` is also the folder to report on.
  train::CheckOptions check;

  // `check` takes a training command as it stands.
  bool takes_training_flags() const { return verb == Verb::train || verb == Verb::check; }
};

// `words` come after the program's name. Throws InputError, naming the flag, if they are bad.
Command parse_command_line(std::span<const std::string> words);

}  // namespace mezzo::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "cli/flag_set.h"

// Each flag, and the option that it sets.
namespace mezzo::cli {

// A Command, and the values that make sense only once every flag has been read.
struct Draft {
  Command command;
  std::string optimizer = "adamw";
  bool adafactor = false;
  std::string scheduler = "linear";
  AdamW adamw;
  std::optional<bool> do_eval;
  std::optional<bool> do_predict;
  std::string task_name;
  std::string dataset_path;
  std::optional<bool> tensorboard;
  bool use_cpu = false;
  std::vector<std::string> without_effect;  // Flags.
};

// Those of the draft's verb.
void declare_flags(FlagSet& flags, Draft& draft);

}  // namespace mezzo::cli

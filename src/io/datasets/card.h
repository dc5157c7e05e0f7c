#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/io/records.h"

namespace mezzo::io {

// By split: patterns of its files, or their names.
using SplitFiles = std::map<std::string, std::vector<std::string>>;

struct DatasetConfig {
  std::string name;
  bool is_default = false;
  std::string folder;   // Its patterns start there.
  SplitFiles patterns;  // If there are none, the files' names tell.
  std::string encoding;
  std::string unknown_key;  // One that changes how the files are read, and that Mezzo lacks.
};

// What the YAML at the top of a data set's README.md says.
struct Card {
  std::vector<DatasetConfig> configs;
  std::map<std::string, ColumnClasses> classes;  // By config.
};

// Throws InputError, naming `origin`, if that YAML is malformed.
Card parse_card(std::string_view readme, std::string_view origin);

}  // namespace mezzo::io

#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

namespace mezzo::train {

inline std::vector<std::string> folders_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator(folder)) {
    if (std::filesystem::is_directory(entry)) names.push_back(entry.filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace mezzo::train

#pragma once

#include <filesystem>
#include <system_error>
#include <vector>

// In place of std::filesystem::remove_all. The libtorch.so of PyTorch 2.11's wheels exports its
// own, which takes the standard library's place and calls a null pointer on any folder that is not
// empty.
namespace mezzo {

// Follows no link. A path that is not there is no error.
inline void remove_tree(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::vector<fs::path> found{path};
  for (size_t next = 0; next < found.size(); ++next) {
    if (!fs::is_directory(fs::symlink_status(found[next]))) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(found[next]))
      found.push_back(entry.path());
  }
  for (; !found.empty(); found.pop_back()) fs::remove(found.back());
}

inline void remove_tree(const std::filesystem::path& path, std::error_code& error) {
  try {
    remove_tree(path);
  } catch (const std::filesystem::filesystem_error& failure) {
    error = failure.code();
  }
}

}  // namespace mezzo

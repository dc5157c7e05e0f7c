#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mezzo/core/processes.h"

namespace mezzo::train {

// Rank 0's checkpoint, where this process can read it. One that does not find the same at that
// path, as on a disk of its own, gets a temporary copy, which goes with this object.
class LocalCheckpoint {
 public:
  // Every process calls this. Rank 0 throws InputError unless its own is a checkpoint.
  LocalCheckpoint(std::filesystem::path folder, const Processes& processes);
  LocalCheckpoint(const LocalCheckpoint&) = delete;
  LocalCheckpoint& operator=(const LocalCheckpoint&) = delete;
  ~LocalCheckpoint();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  void make_folders(const std::filesystem::path& inside);
  void pass_on(const std::string& name, Communicator& communicator);

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> made_;  // Each after its folder.
};

}  // namespace mezzo::train

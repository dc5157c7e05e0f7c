#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>

namespace mezzo::train {

// The checkpoint-N folders of one run. A folder of that name is always complete. Those that an
// earlier run left are neither counted nor removed, though one with the same N is replaced.
class Checkpoints {
 public:
  // Fills the folder that it is given.
  using Writer = std::function<void(const std::filesystem::path&)>;

  // Keeps up to `limit` of them, or all with 0.
  Checkpoints(std::filesystem::path output_dir, int64_t limit, Writer write);

  std::filesystem::path folder(int64_t step) const;

  // Writes the checkpoint, unless it has already. Only then removes the oldest that are over the
  // limit, which never takes this one or `best`.
  void save(int64_t step, std::optional<int64_t> best);

  // Replaces the weights in the output folder with the checkpoint's, each file atomically.
  void publish_weights(int64_t step) const;

 private:
  void discard(int64_t step) const;

  std::filesystem::path output_dir_;
  int64_t limit_;
  Writer write_;
  std::set<int64_t> steps_;
};

}  // namespace mezzo::train

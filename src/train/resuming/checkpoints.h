#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

namespace mezzo::train {

// The checkpoint-N folders of one run. A folder of that name is always complete. Those that another
// run left are neither counted nor removed, though one with the same N is replaced. Files that
// someone has added to a checkpoint are never lost.
class Checkpoints {
 public:
  // Fills the folder that it is given.
  using Writer = std::function<void(const std::filesystem::path&)>;

  // Keeps up to `limit` of them, or all with 0.
  Checkpoints(std::filesystem::path output_dir, int64_t limit, Writer write);

  std::filesystem::path folder(int64_t step) const;

  // Counts as its own those in the output folder that `run` wrote, up to `last_step`.
  void adopt(const std::string& run, int64_t last_step);

  // Makes a checkpoint in another folder its own by copying it, unless it has that step already.
  void copy_in(int64_t step, const std::filesystem::path& checkpoint);

  bool has(int64_t step) const { return steps_.contains(step); }

  // Writes the checkpoint, unless it has already. Only then removes the oldest that are over the
  // limit, which never takes this one or `best`. If writing fails, it throws std::runtime_error and
  // has changed nothing.
  void save(int64_t step, std::optional<int64_t> best);

  // Replaces each file in the folder `model` with the checkpoint's. Throws InputError if it has
  // been damaged.
  void copy_model(int64_t step, const std::filesystem::path& model) const;

 private:
  void add(int64_t step, const Writer& write);
  void set_aside(int64_t step) const;

  std::filesystem::path output_dir_;
  int64_t limit_;
  Writer write_;
  std::set<int64_t> steps_;
};

}  // namespace mezzo::train

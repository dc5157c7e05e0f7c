#include "train/resuming/checkpoints.h"

#include <format>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "base/join.h"
#include "base/remove_tree.h"
#include "io/files/file.h"
#include "io/files/folders.h"
#include "io/files/model_folder.h"
#include "mezzo/core/log.h"
#include "train/output/run_files.h"
#include "train/resuming/manifest.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// What someone has added to a checkpoint of Mezzo's.
std::set<std::string> added_files(const fs::path& checkpoint) {
  std::set<std::string> files = io::list_files(checkpoint);
  for (const std::string& name : io::files_in(checkpoint, io::Part::both)) files.erase(name);
  if (const std::optional<Manifest> manifest = find_manifest(checkpoint)) {
    for (const auto& [name, file] : manifest->files) files.erase(name);
  }
  std::erase_if(files, [](const fs::path& name) { return *name.begin() == kStateFolder; });
  return files;
}

void copy_files(const std::set<std::string>& names, const fs::path& from, const fs::path& to) {
  for (const std::string& name : names) io::copy_atomically(from / name, to / name);
}

}  // namespace

Checkpoints::Checkpoints(fs::path output_dir, int64_t limit, Writer write)
    : output_dir_(std::move(output_dir)), limit_(limit), write_(std::move(write)) {}

fs::path Checkpoints::folder(int64_t step) const {
  return output_dir_ / std::format("{}{}", kCheckpointPrefix, step);
}

void Checkpoints::adopt(const std::string& run, int64_t last_step) {
  for (const auto& [step, checkpoint] : list_checkpoints(output_dir_)) {
    const std::optional<Manifest> manifest = find_manifest(checkpoint);
    if (step <= last_step && manifest && manifest->run == run) steps_.insert(step);
  }
}

void Checkpoints::copy_in(int64_t step, const fs::path& checkpoint) {
  if (has(step)) return;
  add(step,
      [&](const fs::path& copy) { copy_files(io::list_files(checkpoint), checkpoint, copy); });
}

void Checkpoints::save(int64_t step, std::optional<int64_t> best) {
  if (has(step)) return;
  add(step, write_);
  for (const int64_t old : std::set(steps_)) {
    if (limit_ == 0 || std::ssize(steps_) <= limit_) break;
    if (old == step || old == best) continue;
    steps_.erase(old);
    if (const std::set<std::string> added = added_files(folder(old)); !added.empty()) {
      log(LogLevel::info,
          std::format("keeping {}, since it also holds {}", folder(old).string(), join(added, 3)));
      continue;
    }
    set_aside(old);
    remove_tree(output_dir_ / kOutgoingCheckpoint);
  }
}

void Checkpoints::copy_model(int64_t step, const fs::path& model) const {
  if (fs::exists(folder(step) / kStateFolder)) verify_checkpoint(folder(step));
  for (const std::string& name : io::list_files(model)) {
    fs::remove(model / name);  // Makes room.
    io::copy_atomically(folder(step) / name, model / name);
  }
}

void Checkpoints::add(int64_t step, const Writer& write) {
  const fs::path incoming = output_dir_ / io::kStagingFolder;
  remove_tree(incoming);
  remove_tree(output_dir_ / kOutgoingCheckpoint);
  try {
    io::create_folder(incoming);
    write(incoming);
    if (is_own_checkpoint(folder(step))) {
      std::set<std::string> added = added_files(folder(step));
      std::erase_if(added, [&](const std::string& name) { return fs::exists(incoming / name); });
      copy_files(added, folder(step), incoming);
    }
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    remove_tree(incoming, ignored);
    throw std::runtime_error(std::format(
        "{} was not saved: {}{}", folder(step).string(), error.what(),
        steps_.empty() ? "" : std::format(". {} is whole", folder(*steps_.rbegin()).string())));
  }
  io::sync_folder(incoming);
  set_aside(step);
  fs::rename(incoming, folder(step));
  io::sync_folder(output_dir_);
  remove_tree(output_dir_ / kOutgoingCheckpoint);
  steps_.insert(step);
}

void Checkpoints::set_aside(int64_t step) const {
  if (fs::exists(folder(step))) fs::rename(folder(step), output_dir_ / kOutgoingCheckpoint);
}

}  // namespace mezzo::train

#include "train/checkpoints.h"

#include <fcntl.h>
#include <unistd.h>

#include <format>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "io/files/file.h"
#include "train/file_pieces.h"
#include "train/manifest.h"
#include "train/output_folder.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// Where a checkpoint lies while it is being written or removed. A killed run may leave them behind.
constexpr std::string_view kIncoming = "tmp-checkpoint-new";
constexpr std::string_view kOutgoing = "tmp-checkpoint-old";

// Makes the names in a folder outlast a power cut, where the file system allows it.
void sync_folder(const fs::path& folder) {
  const io::Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() >= 0) fsync(descriptor.get());
}

void copy_folder(const fs::path& from, const fs::path& to) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(from)) {
    const fs::path copy = to / entry.path().lexically_relative(from);
    if (entry.is_directory()) {
      io::create_folder(copy);
    } else {
      copy_atomically(entry, copy);
    }
  }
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
  if (!has(step)) add(step, [&](const fs::path& copy) { copy_folder(checkpoint, copy); });
}

void Checkpoints::save(int64_t step, std::optional<int64_t> best) {
  if (has(step)) return;
  add(step, write_);
  for (const int64_t old : std::set(steps_)) {
    if (limit_ == 0 || std::ssize(steps_) <= limit_) break;
    if (old == step || old == best) continue;
    set_aside(old);
    fs::remove_all(output_dir_ / kOutgoing);
    steps_.erase(old);
  }
}

void Checkpoints::publish_weights(int64_t step) const {
  if (fs::exists(folder(step) / kStateFolder)) verify_checkpoint(folder(step));
  for (const fs::path& file : fs::directory_iterator(folder(step))) {
    if (file.extension() == ".safetensors") copy_atomically(file, output_dir_ / file.filename());
  }
}

void Checkpoints::add(int64_t step, const Writer& write) {
  const fs::path incoming = output_dir_ / kIncoming;
  fs::remove_all(incoming);
  fs::remove_all(output_dir_ / kOutgoing);
  try {
    io::create_folder(incoming);
    write(incoming);
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    fs::remove_all(incoming, ignored);
    throw std::runtime_error(std::format(
        "{} was not saved: {}{}", folder(step).string(), error.what(),
        steps_.empty() ? "" : std::format(". {} is whole", folder(*steps_.rbegin()).string())));
  }
  sync_folder(incoming);
  set_aside(step);
  fs::rename(incoming, folder(step));
  sync_folder(output_dir_);
  fs::remove_all(output_dir_ / kOutgoing);
  steps_.insert(step);
}

void Checkpoints::set_aside(int64_t step) const {
  if (fs::exists(folder(step))) fs::rename(folder(step), output_dir_ / kOutgoing);
}

}  // namespace mezzo::train

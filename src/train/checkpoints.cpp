#include "train/checkpoints.h"

#include <algorithm>
#include <cstddef>
#include <format>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "io/files/file.h"
#include "train/output_folder.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// Where a checkpoint lies while it is being written or removed. A killed run may leave them behind.
constexpr std::string_view kIncoming = "tmp-checkpoint-new";
constexpr std::string_view kOutgoing = "tmp-checkpoint-old";

void copy_atomically(const fs::path& from, const fs::path& to) {
  const io::InputFile source(from);
  io::AtomicFile copy(to);
  std::vector<std::byte> buffer(size_t{1} << 20U);
  for (uint64_t offset = 0; offset < source.size(); offset += buffer.size()) {
    const auto bytes = std::span(buffer).first(std::min(buffer.size(), source.size() - offset));
    source.read(offset, bytes);
    copy.write(bytes);
  }
  copy.commit();
}

}  // namespace

Checkpoints::Checkpoints(fs::path output_dir, int64_t limit, Writer write)
    : output_dir_(std::move(output_dir)), limit_(limit), write_(std::move(write)) {}

fs::path Checkpoints::folder(int64_t step) const {
  return output_dir_ / std::format("{}{}", kCheckpointPrefix, step);
}

void Checkpoints::save(int64_t step, std::optional<int64_t> best) {
  if (steps_.contains(step)) return;
  const fs::path incoming = output_dir_ / kIncoming;
  fs::remove_all(incoming);
  try {
    io::create_folder(incoming);
    write_(incoming);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(incoming, ignored);
    throw;
  }
  discard(step);
  fs::rename(incoming, folder(step));
  steps_.insert(step);

  for (const int64_t old : std::set(steps_)) {
    if (limit_ == 0 || std::ssize(steps_) <= limit_) break;
    if (old == step || old == best) continue;
    discard(old);
    steps_.erase(old);
  }
}

void Checkpoints::publish_weights(int64_t step) const {
  for (const fs::path& file : fs::directory_iterator(folder(step))) {
    if (file.extension() == ".safetensors") copy_atomically(file, output_dir_ / file.filename());
  }
}

void Checkpoints::discard(int64_t step) const {
  if (!fs::exists(folder(step))) return;
  const fs::path outgoing = output_dir_ / kOutgoing;
  fs::remove_all(outgoing);
  fs::rename(folder(step), outgoing);
  fs::remove_all(outgoing);
}

}  // namespace mezzo::train

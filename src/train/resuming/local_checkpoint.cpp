#include "train/resuming/local_checkpoint.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <optional>
#include <ranges>
#include <system_error>
#include <utility>

#include "io/files/file.h"
#include "mezzo/core/log.h"
#include "train/resuming/manifest.h"
#include "train/resuming/resume.h"

namespace mezzo::train {
namespace {

// Empty if there is no checkpoint.
std::string identity_of(const std::filesystem::path& checkpoint) {
  const std::optional<Manifest> manifest = find_manifest(checkpoint);
  return manifest ? std::format("{} {}", manifest->run, manifest->saved_at) : "";
}

}  // namespace

LocalCheckpoint::LocalCheckpoint(std::filesystem::path folder, const Processes& processes)
    : folder_(std::move(folder)) {
  if (processes.rank() == 0) require_checkpoint(folder_);
  if (processes.alone()) return;
  const std::vector<std::string> found = processes.gather(std::vector{identity_of(folder_)});
  const auto lacking = std::ssize(found) - std::ranges::count(found, found.front());
  if (lacking == 0) return;

  std::vector<std::string> names;
  if (processes.rank() == 0) {
    for (const auto& [name, file] : verify_checkpoint(folder_).files) names.push_back(name);
    names.push_back(std::format("{}/manifest.json", kStateFolder));
    log(LogLevel::info,
        std::format("sending {} to the {} processes that lack it", folder_.string(), lacking));
  }
  if (found[processes.rank()] != found.front()) {
    std::string pattern = std::filesystem::temp_directory_path() / "mezzo-checkpoint-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot create " + pattern);
    folder_ = made_.emplace_back(pattern);
  }
  for (const std::string& name : processes.gather(std::move(names)))
    pass_on(name, *processes.communicator());
}

LocalCheckpoint::~LocalCheckpoint() {
  std::error_code ignored;
  for (const std::filesystem::path& path : std::views::reverse(made_))
    std::filesystem::remove(path, ignored);
}

void LocalCheckpoint::make_folders(const std::filesystem::path& inside) {
  std::filesystem::path path = folder_;
  for (const std::filesystem::path& part : inside) {
    path /= part;
    if (std::filesystem::create_directory(path)) made_.push_back(path);
  }
}

void LocalCheckpoint::pass_on(const std::string& name, Communicator& communicator) {
  constexpr int64_t kPartBytes = 16 << 20;
  std::optional<io::InputFile> source;
  std::optional<io::AtomicFile> copy;
  if (communicator.rank() == 0) source.emplace(folder_ / name);
  if (!made_.empty()) {
    make_folders(std::filesystem::path(name).parent_path());
    copy.emplace(made_.emplace_back(folder_ / name));
  }
  const at::Tensor size = at::tensor(source ? static_cast<int64_t>(source->size()) : 0, at::kLong);
  communicator.broadcast(size, 0);
  for (int64_t start = 0, end = size.item<int64_t>(); start < end; start += kPartBytes) {
    const at::Tensor part = at::empty({std::min(kPartBytes, end - start)}, at::kByte);
    const std::span bytes(static_cast<std::byte*>(part.mutable_data_ptr()), part.numel());
    if (source) source->read(start, bytes);
    communicator.broadcast(part, 0);
    if (copy) copy->write(bytes);
  }
  if (copy) copy->commit();
}

}  // namespace mezzo::train

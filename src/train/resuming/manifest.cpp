#include "train/resuming/manifest.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <random>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/checksum.h"
#include "io/files/json_file.h"
#include "mezzo/core/errors.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the state folder, and keep reading the earlier ones.
constexpr int64_t kCheckpointFormat = 1;

fs::path manifest_in(const fs::path& checkpoint) {
  return checkpoint / kStateFolder / "manifest.json";
}

[[noreturn]] void fail_as_damaged(const fs::path& checkpoint, std::string_view what) {
  fail("{} is damaged: {}. Restore it from a copy, or resume from an earlier checkpoint",
       checkpoint.string(), what);
}

bool stays_inside(const fs::path& name) {
  return name.is_relative() && std::ranges::count(name, fs::path("..")) == 0;
}

Manifest parse_manifest(const fs::path& checkpoint, const nlohmann::json& stored) {
  if (const auto format = stored.at("format_version").get<int64_t>(); format != kCheckpointFormat) {
    fail("{} has checkpoint format {}, and this version of Mezzo reads format {}. Upgrade Mezzo",
         checkpoint.string(), format, kCheckpointFormat);
  }
  Manifest manifest{.run = stored.at("run"), .saved_at = stored.at("saved_at")};
  for (const auto& [name, file] : stored.at("files").items()) {
    if (!stays_inside(name)) {
      fail_as_damaged(checkpoint,
                      std::format("its manifest lists '{}', which is outside it", name));
    }
    manifest.files[name] = {file.at("bytes"), file.at("xxh3")};
  }
  return manifest;
}

Manifest read_manifest(const fs::path& checkpoint) {
  if (!fs::exists(checkpoint / kStateFolder)) {
    fail(
        "{} holds no state to resume from: it is not a checkpoint of Mezzo's, or was saved with "
        "@save_only_model. To start a new run from a model, pass it as @model_name_or_path",
        checkpoint.string());
  }
  nlohmann::json stored;
  try {
    stored = io::read_json_object(manifest_in(checkpoint));
  } catch (const InputError& error) {
    fail_as_damaged(checkpoint, error.what());
  }
  try {
    return parse_manifest(checkpoint, stored);
  } catch (const nlohmann::json::exception&) {
    fail_as_damaged(checkpoint, manifest_in(checkpoint).string() + " lacks a part");
  }
}

}  // namespace

std::string new_run_id() {
  std::random_device random;
  return std::format("{:08x}{:08x}", random(), random());
}

void write_manifest(const fs::path& checkpoint, const std::string& run) {
  nlohmann::json files;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(checkpoint)) {
    if (!file.is_regular_file()) continue;
    files[file.path().lexically_relative(checkpoint).generic_string()] = {
        {"bytes", file.file_size()}, {"xxh3", io::checksum_of(file)}};
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  io::write_json(manifest_in(checkpoint), {{"format_version", kCheckpointFormat},
                                           {"run", run},
                                           {"saved_at", now / std::chrono::microseconds(1)},
                                           {"files", files}});
}

std::optional<Manifest> find_manifest(const fs::path& checkpoint) {
  try {
    return read_manifest(checkpoint);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Manifest verify_checkpoint(const fs::path& checkpoint) {
  Manifest manifest = read_manifest(checkpoint);
  for (const auto& [name, saved] : manifest.files) {
    const fs::path file = checkpoint / name;
    if (!fs::is_regular_file(file)) fail_as_damaged(checkpoint, name + " is missing");
    if (const uint64_t bytes = fs::file_size(file); bytes != saved.bytes) {
      fail_as_damaged(checkpoint, std::format("{} has {} bytes, and was saved with {}", name, bytes,
                                              saved.bytes));
    }
    if (io::checksum_of(file) != saved.checksum) {
      fail_as_damaged(checkpoint, name + " has changed since it was saved");
    }
  }
  return manifest;
}

}  // namespace mezzo::train

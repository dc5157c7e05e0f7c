#include "train/output_folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <string>
#include <string_view>
#include <system_error>

#include "core/fail.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

bool is_part_of_model(const std::string& name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"config.json", "model.safetensors", "pytorch_model.bin", kCheckpointPrefix, "tokenizer.json",
       "tokenizer_config.json", "vocab.txt", "spiece.model", "special_tokens_map.json",
       "added_tokens.json"});
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

void check_output_folder(const fs::path& folder, bool overwrite) {
  std::error_code error;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, error) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, error)) {
    fail("--output_dir {}: {} is not a folder", folder.string(), existing.string());
  }
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    fail("--output_dir {}: cannot write in {}: {}", folder.string(), existing.string(), reason);
  }
  if (overwrite) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (const std::string name = entry.path().filename(); is_part_of_model(name)) {
      fail(
          "{} already holds a model ({}). Choose another --output_dir, or pass "
          "--overwrite_output_dir or --resume_from_checkpoint True",
          folder.string(), name);
    }
  }
}

std::map<int64_t, fs::path> list_checkpoints(const fs::path& folder) {
  std::map<int64_t, fs::path> checkpoints;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kCheckpointPrefix) || !entry.is_directory(ignored)) continue;
    const char* end = name.data() + name.size();
    int64_t step = 0;
    const auto [stop, error] = std::from_chars(name.data() + kCheckpointPrefix.size(), end, step);
    if (error == std::errc() && stop == end) checkpoints.emplace(step, entry.path());
  }
  return checkpoints;
}

}  // namespace mezzo::train

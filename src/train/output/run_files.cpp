#include "train/output/run_files.h"

#include <charconv>
#include <system_error>

#include <nlohmann/json.hpp>

#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/errors.h"
#include "train/resuming/manifest.h"

namespace mezzo::train {

namespace fs = std::filesystem;

RecordedRun recorded_run(const fs::path& folder) {
  try {
    nlohmann::json run = io::read_json_object(folder / kRunFile);
    if (!run.contains("mezzo") || !run["run"].is_string() || !run["status"].is_string()) return {};
    return {run["run"], run["status"]};
  } catch (const InputError&) {
    return {};
  }
}

bool is_foreign_record(const fs::path& file) {
  // Past the longest path that a report's title can hold.
  constexpr uint64_t kHeadBytes = 32'768;
  std::error_code ignored;
  const fs::file_type type = fs::symlink_status(file, ignored).type();
  if (type != fs::file_type::regular) return type != fs::file_type::not_found;

  const std::string head = io::InputFile(file).head(kHeadBytes);
  const auto has = [&](std::string_view mark) { return head.find(mark) != std::string::npos; };
  const fs::path name = file.filename();
  if (head.empty()) return false;
  if (name == kRunFile) return recorded_run(file.parent_path()).id.empty();
  if (name == kReportFile) return !has(" · Mezzo</title>");
  if (name == kLayersFile) return head != "[]" && !head.starts_with(R"([{"layers":[)");
  return !head.starts_with(R"({"step":)") ||
         !has(name == kEvalMetricsFile ? R"(,"epoch":)" : R"(,"loss_scale":)");
}

bool is_own_checkpoint(const fs::path& checkpoint) {
  std::error_code ignored;
  return fs::exists(checkpoint / "mezzo.json", ignored) || find_manifest(checkpoint).has_value();
}

std::map<int64_t, fs::path> list_checkpoints(const fs::path& folder) {
  std::map<int64_t, fs::path> checkpoints;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kCheckpointPrefix)) continue;
    const char* end = name.data() + name.size();
    int64_t step = 0;
    const auto [stop, error] = std::from_chars(name.data() + kCheckpointPrefix.size(), end, step);
    if (error == std::errc() && stop == end) checkpoints.emplace(step, entry.path());
  }
  return checkpoints;
}

}  // namespace mezzo::train

#include "train/resume.h"

#include <cstdint>
#include <optional>
#include <system_error>

#include "core/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "tasks/settings_file.h"
#include "train/run_files.h"

namespace mezzo::train {
namespace {

namespace fs = std::filesystem;

// The last that the folder's run wrote; a run that it overwrote may have left higher numbers. One
// that cannot say whose it is counts if it has the highest number, so that its fault is named.
fs::path latest_checkpoint(const fs::path& output_dir) {
  const std::string run = recorded_run(output_dir).id;
  fs::path latest;
  int64_t saved_at = 0;
  for (const auto& [step, checkpoint] : list_checkpoints(output_dir)) {
    if (const std::optional<Manifest> manifest = find_manifest(checkpoint)) {
      if (manifest->saved_at < saved_at || (!run.empty() && manifest->run != run)) continue;
      saved_at = manifest->saved_at;
      latest = checkpoint;
    } else if (saved_at == 0 || fs::exists(checkpoint / kStateFolder)) {
      latest = checkpoint;
    }
  }
  if (!latest.empty()) return latest;
  fail("--resume_from_checkpoint True: {} holds no checkpoint{}. Leave the flag out to start a run",
       output_dir.string(), run.empty() ? "" : " of its last run");
}

}  // namespace

fs::path chosen_checkpoint(const TrainOptions& options) {
  if (options.resume_from_latest) return latest_checkpoint(options.output_dir);
  const fs::path& folder = options.resume_from;
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
    fail("--resume_from_checkpoint {}: there is no such folder", folder.string());
  }
  if (const auto inside = list_checkpoints(folder); !inside.empty()) {
    fail("--resume_from_checkpoint {}: that is a run's folder. Pass a checkpoint, such as {}",
         folder.string(), inside.rbegin()->second.string());
  }
  return folder;
}

Resume open_checkpoint(const fs::path& checkpoint, const Recipe& present) {
  Resume resume{.checkpoint = checkpoint};
  resume.run = verify_checkpoint(resume.checkpoint).run;
  resume.evaluations = io::read_file(resume.state(kEvalMetricsFile));
  const auto trained = tasks::load_settings(io::ModelSource(resume.checkpoint));
  resume.recipe = with_inherited(io::read_json_object(resume.state(kRecipeFile)),
                                 trained.value_or(tasks::Settings()), present);
  check_continues(resume.recipe, present, !resume.evaluations.empty(), resume.checkpoint);
  return resume;
}

tasks::Options resumed_job(tasks::Options job, const fs::path& checkpoint) {
  job.model = checkpoint;
  job.resuming = true;
  job.config_name.clear();
  job.tokenizer_name.clear();
  job.given.erase("--config_name");
  job.given.erase("--tokenizer_name");
  return job;
}

}  // namespace mezzo::train

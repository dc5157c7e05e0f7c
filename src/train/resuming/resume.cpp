#include "train/resuming/resume.h"

#include <cstdint>
#include <optional>
#include <system_error>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "tasks/settings/settings_file.h"
#include "train/output/run_files.h"

namespace mezzo::train {

namespace fs = std::filesystem;

void require_checkpoint(const fs::path& folder) {
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
    fail("@resume_from_checkpoint {}: there is no such folder", folder.string());
  }
  if (const auto inside = list_checkpoints(folder); !inside.empty()) {
    fail("@resume_from_checkpoint {}: that is a run's folder. Pass a checkpoint, such as {}",
         folder.string(), inside.rbegin()->second.string());
  }
}

Resume open_checkpoint(const fs::path& checkpoint, const Recipe& present) {
  Resume resume{.checkpoint = checkpoint};
  resume.run = verify_checkpoint(resume.checkpoint).run;
  resume.evaluations = io::read_file(resume.state(kEvalMetricsFile));
  resume.recipe = read_recipe(io::read_json_object(resume.state(kRecipeFile)));
  if (const auto trained = tasks::load_settings(io::ModelSource(resume.checkpoint))) {
    resume.recipe = with_inherited(std::move(resume.recipe), *trained, present);
  }
  check_continues(resume.recipe, present, !resume.evaluations.empty(), resume.checkpoint);
  return resume;
}

std::optional<Precision> precision_of_run(const fs::path& checkpoint) {
  try {
    nlohmann::json recipe = io::read_json_object(checkpoint / kStateFolder / kRecipeFile);
    const nlohmann::json name =
        recipe["settings"].is_object() ? recipe["settings"]["precision"] : nullptr;
    for (const Precision precision :
         {Precision::fp32, Precision::fp16, Precision::bf16, Precision::int16}) {
      if (name == to_string(precision)) return precision;
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

tasks::Options resumed_task(tasks::Options task, const fs::path& checkpoint) {
  task.model = checkpoint;
  task.resuming = true;
  task.config_name.clear();
  task.tokenizer_name.clear();
  task.given.erase("config_name");
  task.given.erase("tokenizer_name");
  return task;
}

}  // namespace mezzo::train

namespace mezzo {

// A run that the folder's last one overwrote may have left higher numbers. A checkpoint
// that cannot say whose it is counts if it has the highest number, so that its fault is named.
std::filesystem::path latest_checkpoint(const std::filesystem::path& output_dir) {
  const std::string run = train::recorded_run(output_dir).id;
  std::filesystem::path latest;
  int64_t saved_at = 0;
  for (const auto& [step, checkpoint] : train::list_checkpoints(output_dir)) {
    if (const std::optional<train::Manifest> manifest = train::find_manifest(checkpoint)) {
      if (manifest->saved_at < saved_at || (!run.empty() && manifest->run != run)) continue;
      saved_at = manifest->saved_at;
      latest = checkpoint;
    } else if (saved_at == 0 || std::filesystem::exists(checkpoint / train::kStateFolder)) {
      latest = checkpoint;
    }
  }
  return latest;
}

}  // namespace mezzo

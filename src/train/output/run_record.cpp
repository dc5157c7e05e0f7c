#include "train/output/run_record.h"

#include <exception>
#include <format>
#include <utility>

#include "base/printable.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "mezzo/core/log.h"
#include "report/report.h"
#include "train/output/run_files.h"

namespace mezzo::train {

RunRecord::RunRecord(const OutputFolder& folder, const std::string& run, const Recipe& recipe,
                     const Plan& plan, const std::optional<Resume>& resume)
    : folder_(folder),
      description_{{"format_version", 1},
                   {"mezzo", MEZZO_VERSION},
                   {"run", run},
                   {"running_in", recipe.running_in},
                   {"precision", recipe.settings.at("precision")},
                   {"range_scaling", recipe.settings.value("range_scaling", false)},
                   {"planned_steps", plan.steps()},
                   {"settings", nlohmann::json::object()}},
      progress_(folder.record_folder(), plan) {
  for (const auto& [key, value] : recipe.settings.items()) {
    if (key != "precision") description_["settings"][setting_name(key)] = value;
  }
  if (!resume) return;
  description_["resumed_from"] = resume->checkpoint.string();
  if (!resume->evaluations.empty()) {
    io::write_file(folder.record_folder() / kEvalMetricsFile, resume->evaluations);
  }
  surveys_ = io::read_json(resume->state(kLayersFile));
  progress_.replay(resume->state(kStepsFile));
}

void RunRecord::add_survey(nlohmann::json survey) {
  surveys_.push_back(std::move(survey));
}

void RunRecord::save(const std::filesystem::path& state_folder) {
  io::write_file(state_folder / kLayersFile, surveys_.dump());
  progress_.copy_steps(state_folder / kStepsFile);
}

void RunRecord::publish_end(const Ending& ending) {
  description_["ending"] = ending.kind;
  publish("finished", ending.text());
}

void RunRecord::publish(std::string_view status, std::string_view message) {
  description_["status"] = status;
  description_["message"] = safe_to_print(message);
  const std::filesystem::path folder = folder_.record_folder();
  try {
    io::write_json(folder / kRunFile, description_);
    io::write_file(folder / kLayersFile, surveys_.dump());
    report::write_report(folder);
  } catch (const std::exception& error) {
    log(LogLevel::warning, std::format("the report is not up to date: {}", error.what()));
  }
}

}  // namespace mezzo::train

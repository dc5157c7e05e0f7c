#pragma once

#include <filesystem>
#include <optional>

#include "io/files/model_source.h"
#include "tasks/settings/options.h"

// mezzo.json holds what config.json has no place for.
namespace mezzo::tasks {

// Of kTaskSettings, writes those among `remembered`.
void save_settings(const std::filesystem::path& folder, const Settings& settings,
                   const OptionNames& remembered);

// Empty for a model that Mezzo did not train. What the file leaves out keeps its default.
std::optional<Settings> load_settings(const io::ModelSource& model);

// Those of `options.model`, if Mezzo trained it for the task of `options`.
std::optional<Settings> load_own_settings(const Options& options);

}  // namespace mezzo::tasks

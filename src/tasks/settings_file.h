#pragma once

#include <filesystem>
#include <optional>

#include "io/files/model_source.h"
#include "tasks/options.h"

// mezzo.json holds what config.json has no place for.
namespace mezzo::tasks {

void save_settings(const std::filesystem::path& folder, const Settings& settings);

// Empty for a model that Mezzo did not train.
std::optional<Settings> load_settings(const io::ModelSource& model);

}  // namespace mezzo::tasks

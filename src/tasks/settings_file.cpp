#include "tasks/settings_file.h"

#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/files/json_file.h"

namespace mezzo::tasks {
namespace {

constexpr std::string_view kFilename = "mezzo.json";
constexpr int64_t kFormatVersion = 1;

}  // namespace

void save_settings(const std::filesystem::path& folder, const Settings& settings) {
  io::write_json(folder / kFilename, {{"format_version", kFormatVersion},
                                      {"task", settings.task},
                                      {"max_seq_length", settings.max_seq_length},
                                      {"text_column", settings.columns.text},
                                      {"text_pair_column", settings.columns.text_pair},
                                      {"label_column", settings.columns.label}});
}

std::optional<Settings> load_settings(const io::ModelSource& model) {
  const auto path = model.find(kFilename);
  if (!path) return std::nullopt;
  nlohmann::json json = io::read_json_object(*path);

  const auto count = [&](const char* key) {
    const int64_t value = json[key].is_number_integer() ? json[key].get<int64_t>() : 0;
    if (value < 1) fail("{}: \"{}\" must be a positive integer", path->string(), key);
    return value;
  };
  const auto text = [&](const char* key) {
    if (!json[key].is_string()) fail("{}: \"{}\" must be a string", path->string(), key);
    return json[key].get<std::string>();
  };

  if (const int64_t version = count("format_version"); version > kFormatVersion) {
    fail("{} has format_version {}, and this Mezzo reads up to {}. Use a later Mezzo",
         path->string(), version, kFormatVersion);
  }
  return Settings{.task = text("task"),
                  .max_seq_length = count("max_seq_length"),
                  .columns = {.text = text("text_column"),
                              .text_pair = text("text_pair_column"),
                              .label = text("label_column")}};
}

}  // namespace mezzo::tasks

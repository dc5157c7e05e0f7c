#include "tasks/settings/settings_file.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/first_release.h"
#include "io/files/json_file.h"

namespace mezzo::tasks {
namespace {

constexpr std::string_view kFilename = "mezzo.json";
constexpr int64_t kFormatVersion = 1;

class SettingsReader {
 public:
  explicit SettingsReader(const std::filesystem::path& path)
      : path_(path.string()), json_(io::read_json_object(path)) {}

  template <class Value>
  Value require(const std::string& key, double largest = 1e9) const {
    const nlohmann::json value = json_.value(key, nlohmann::json());
    if constexpr (std::is_same_v<Value, std::string>) {
      if (!value.is_string()) fail("{}: \"{}\" must be a string", path_, key);
    } else if constexpr (std::is_same_v<Value, bool>) {
      if (!value.is_boolean()) fail("{}: \"{}\" must be true or false", path_, key);
    } else if constexpr (std::is_same_v<Value, std::vector<int64_t>>) {
      if (!value.is_array() || !std::ranges::all_of(value, &nlohmann::json::is_number_integer)) {
        fail("{}: \"{}\" must be a list of integers", path_, key);
      }
    } else {
      constexpr bool kWhole = std::is_integral_v<Value>;
      const bool is_number = kWhole ? value.is_number_integer() : value.is_number();
      if (!is_number || value.get<double>() <= 0 || value.get<double>() > largest) {
        fail("{}: \"{}\" must be a positive {}, up to {:g}", path_, key,
             kWhole ? "integer" : "number", largest);
      }
    }
    return value.get<Value>();
  }

  // `target` holds the default, which may be a 0 that means unset.
  template <class Value>
  void read(const std::string& key, Value& target, double largest = 1e9) const {
    if (json_.contains(key) && json_.at(key) != target) target = require<Value>(key, largest);
  }

 private:
  std::string path_;
  nlohmann::json json_;
};

}  // namespace

void save_settings(const std::filesystem::path& folder, const Settings& settings,
                   const OptionNames& remembered) {
  nlohmann::json json{
      {"format_version", kFormatVersion}, {"task", settings.task}, {io::kFilesAgreeKey, true}};
  if (settings.max_seq_length > 0) json["max_seq_length"] = settings.max_seq_length;
  if (!settings.columns.text.empty()) {
    json["text_column"] = settings.columns.text;
    json["text_pair_column"] = settings.columns.text_pair;
    json["label_column"] = settings.columns.label;
  }
  if (!settings.class_numbers.empty()) json["class_numbers"] = settings.class_numbers;
  for (const TaskSetting& setting : kTaskSettings) {
    if (!remembered.contains(setting.name)) continue;
    setting.visit([&](auto member) { json[setting.name] = settings.*member; });
  }
  io::write_json(folder / kFilename, json);
}

std::optional<Settings> load_settings(const io::ModelSource& model) {
  const auto path = model.find(kFilename);
  if (!path) return std::nullopt;
  const SettingsReader file(*path);
  if (const auto version = file.require<int64_t>("format_version"); version > kFormatVersion) {
    fail("{} has format_version {}, and this Mezzo reads up to {}. Use a later Mezzo",
         path->string(), version, kFormatVersion);
  }

  Settings settings{.task = file.require<std::string>("task")};
  file.read("max_seq_length", settings.max_seq_length);
  file.read("text_column", settings.columns.text);
  file.read("text_pair_column", settings.columns.text_pair);
  file.read("label_column", settings.columns.label);
  file.read("class_numbers", settings.class_numbers);
  for (const TaskSetting& setting : kTaskSettings) {
    setting.visit([&](auto member) { file.read(setting.name, settings.*member, setting.largest); });
  }
  if (settings.task == "seq2seq" && io::is_from_first_release(model)) {
    settings.overrules_generation_config = true;
    settings.generation_max_length = settings.val_max_target_length > 0
                                         ? settings.val_max_target_length
                                         : settings.max_target_length;
  }
  return settings;
}

std::optional<Settings> load_own_settings(const Options& options) {
  std::optional<Settings> settings = load_settings(io::ModelSource(options.model));
  return settings && settings->task == options.settings.task ? settings : std::nullopt;
}

}  // namespace mezzo::tasks

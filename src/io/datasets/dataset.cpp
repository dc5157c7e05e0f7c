#include "io/datasets/dataset.h"

#include <algorithm>
#include <format>
#include <set>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "io/datasets/split_files.h"
#include "io/files/hub/names.h"
#include "io/files/hub/repository.h"
#include "io/limits.h"
#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCardFile = "README.md";
constexpr size_t kChoicesShown = 40;

// Hidden folders, such as .git, hold no data.
std::vector<std::string> visible_files(const fs::path& folder) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      files.push_back(entry->path().lexically_relative(folder));
      limits::kDatasetFiles.check(files.size(), folder.native());
    }
  }
  return files;
}

// A card may call it so.
std::string usual_name(const SplitFiles& splits, const std::string& split) {
  if (splits.contains(split)) return split;
  if (split == "dev") return "validation";
  for (const char* other : {"dev", "valid", "val"}) {
    if (split == "validation" && splits.contains(other)) return other;
  }
  return split;
}

}  // namespace

Dataset::Dataset(std::string name, const std::string& config, const std::string& revision)
    : name_(std::move(name)) {
  open(revision);
  Card card = read_card();
  splits_ = find_beir_splits(files_);
  is_beir_ = !splits_.empty() && (config.empty() || config == "default");
  if (is_beir_) return;

  const std::string script = fs::path(name_).filename().string() + ".py";
  const bool has_script = card.configs.empty() && std::ranges::binary_search(files_, script);
  if (revision.empty() && card.configs.empty() && (has_script || find_splits(files_, {}).empty())) {
    card.configs = open_conversion().value_or(card.configs);
  }
  if (card.configs.empty()) {
    if (has_script) {
      log(LogLevel::warning,
          std::format("{}: its script is not run, so its files are read as they are", name_));
    }
    card.configs.push_back({.name = "default"});
  }
  config_ = choose(card.configs, config);
  if (!config_.unknown_key.empty()) {
    fail(
        "{}: the card sets '{:.100}', which Mezzo cannot follow. Pass the files, as in @train_file",
        name_, config_.unknown_key);
  }
  splits_ = find_splits(files_, config_);
  if (splits_.empty()) {
    fail("{} has no file in CSV, TSV, JSON, Parquet or plain text, as it is or under gzip or zstd",
         name_);
  }
  classes_ = std::move(card.classes[config_.name]);
}

void Dataset::open(const std::string& revision) {
  if (std::error_code ignored; fs::is_directory(name_, ignored)) {
    if (!revision.empty()) fail("@dataset_revision: {} is a folder, which has none", name_);
    files_ = visible_files(name_);
  } else {
    if (!is_hub_id(name_)) {
      fail(
          "@dataset_name {} is neither a folder nor a Hub id, such as nyu-mll/glue. For a file, "
          "pass @train_file",
          name_);
    }
    if (!revision.empty() && !is_plain_path(revision)) {
      fail("@dataset_revision {} is not the name of a branch, tag or commit", revision);
    }
    HubSettings settings = HubSettings::from_environment();
    settings.kind = RepositoryKind::dataset;
    settings.revision = revision.empty() ? "main" : revision;
    const auto hub = std::make_shared<HubRepository>(name_, settings);
    files_ = hub->list();
    hub_ = hub;
  }
  std::ranges::sort(files_);
}

fs::path Dataset::fetch(const std::string& file) const {
  if (!hub_) return fs::path(name_) / file;
  if (std::optional<fs::path> path = hub_->find(file)) return *std::move(path);
  fail("the Hub lists {} for {}, but does not have it", file, name_);
}

Card Dataset::read_card() const {
  if (!std::ranges::binary_search(files_, kCardFile)) return {};
  return parse_card(read_file(fetch(kCardFile), limits::kCardBytes), name_ + '/' + kCardFile);
}

// The Hub has run the scripts of public data sets, and keeps the result on a branch.
std::optional<std::vector<DatasetConfig>> Dataset::open_conversion() {
  if (!hub_) return std::nullopt;
  try {
    open("refs/convert/parquet");
  } catch (const InputError&) {
    return std::nullopt;
  }
  log(LogLevel::info, std::format("{}: reading the Hub's conversion to Parquet", name_));
  return converted_configs(files_);
}

DatasetConfig Dataset::choose(const std::vector<DatasetConfig>& configs,
                              const std::string& name) const {
  std::vector<std::string> names;
  for (const DatasetConfig& config : configs) {
    const bool is_default = config.is_default || config.name == "default" || configs.size() == 1;
    if (name.empty() ? is_default : config.name == name) return config;
    names.push_back(config.name);
  }
  fail("{} has {}. Pass @dataset_config_name with one of {}", name_,
       name.empty() ? "several configs" : std::format("no config '{}'", name),
       join(names, kChoicesShown));
}

bool Dataset::has(const std::string& split) const {
  return splits_.contains(usual_name(splits_, split));
}

DataFile Dataset::files_of(const std::string& split, std::string_view option) const {
  if (!has(split)) {
    std::vector<std::string> names;
    for (const auto& [name, files] : splits_) names.push_back(name);
    fail("{} has no split '{}'{}. Pass {} with one of {}", name_, split,
         has("partial-" + split) ? ": the Hub has converted only its first 5 GB" : "",
         option_name(option), join(names, kChoicesShown));
  }
  const bool is_only = is_beir_ || config_.name == "default";
  DataFile data(std::format("{}{}[{}]", name_, is_only ? "" : ":" + config_.name, split),
                config_.encoding);
  for (const std::string& file : splits_.at(usual_name(splits_, split))) {
    data.shards.push_back(fetch(file));
  }
  data.column_classes = classes_;
  return data;
}

}  // namespace mezzo::io

#include "io/files/model_source.h"

#include <array>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/hub/names.h"
#include "io/files/hub/repository.h"
#include "io/files/json_file.h"
#include "io/files/model_folder.h"

namespace mezzo::io {

namespace fs = std::filesystem;

namespace {

// A program loads a tokenizer and its model in separate calls, between which a branch may move.
std::shared_ptr<SharedCommit> commit_in_this_process(const std::string& id,
                                                     const HubSettings& settings) {
  static std::mutex mutex;
  static std::map<std::array<std::string, 4>, std::shared_ptr<SharedCommit>> commits;
  const std::scoped_lock lock(mutex);
  auto& commit = commits[{settings.endpoint, settings.cache.string(), id, settings.revision}];
  if (!commit) commit = std::make_shared<SharedCommit>();
  return commit;
}

}  // namespace

ModelSource::ModelSource(std::string name_or_path, const std::string& revision)
    : name_(std::move(name_or_path)) {
  if (name_.empty()) fail("the model's name is empty: pass a folder or a Hub id");
  std::error_code error;
  const fs::file_status status = fs::status(name_, error);
  if (fs::is_directory(status)) {
    reject_unfinished_save(name_);
    is_adapter_ = find_in_folder(kAdapterConfig).has_value();
    return;
  }
  if (fs::exists(status)) fail("{} is a file: pass the folder that holds config.json", name_);
  if (!is_hub_id(name_)) {
    fail("cannot open the model folder {}: {}. A Hub id looks like google-bert/bert-base-uncased",
         name_, error.message());
  }
  HubSettings settings = HubSettings::from_environment();
  if (!revision.empty()) settings.revision = revision;
  hub_ = std::make_shared<HubRepository>(name_, settings, commit_in_this_process(name_, settings));
}

std::optional<fs::path> ModelSource::find(std::string_view filename) const {
  // A checkpoint can name further files, such as its shards.
  if (!is_plain_path(filename)) {
    fail("{}: \"{}\" cannot be a file of a model", name_, printable(filename));
  }
  if (hub_) return hub_->find(filename);
  if (!is_adapter_) return find_in_folder(filename);
  // Mezzo saves all that an adapter needs but the base's weights.
  const bool is_whole = find_in_folder(kAdaptedModelConfig).has_value();
  std::optional<fs::path> own =
      find_in_folder(is_whole && filename == "config.json" ? kAdaptedModelConfig : filename);
  if (own || is_whole || filename == "mezzo.json" || &base() == this) return own;
  // The files of two tokenizers must not mix.
  if (is_tokenizer_file(filename) && find_in_folder("tokenizer_config.json")) return std::nullopt;
  return base().find(filename);
}

const ModelSource& ModelSource::base() const {
  // As in Transformers, whole weights beside an adapter are its base.
  if (!is_adapter_ || find_in_folder("model.safetensors")) return *this;
  if (base_) return *base_;
  const fs::path file = fs::path(name_) / kAdapterConfig;
  nlohmann::json keys = read_json_object(file);
  const nlohmann::json named = keys["base_model_name_or_path"];
  const nlohmann::json revision = keys["revision"];
  try {
    if (!named.is_string()) fail("it is not named");
    auto opened = std::make_shared<const ModelSource>(
        named.get<std::string>(), revision.is_string() ? revision.get<std::string>() : "");
    if (opened->is_adapter()) fail("{} is an adapter itself", opened->name());
    opened->require("config.json");
    base_ = std::move(opened);
  } catch (const InputError& error) {
    fail("cannot read the base of the adapter {}: {}. Set base_model_name_or_path in {}", name_,
         error.what(), file.string());
  }
  return *base_;
}

std::optional<fs::path> ModelSource::find_in_folder(std::string_view filename) const {
  // A broken link counts as present, so that reading it fails instead of a default taking over.
  fs::path path = fs::path(name_) / filename;
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return std::nullopt;
  return path;
}

fs::path ModelSource::require(std::string_view filename) const {
  if (std::optional<fs::path> path = find(filename)) return *std::move(path);
  if (!hub_) fail("the model folder {} has no {}", name_, filename);
  if (hub_->offline()) {
    fail("the cache has no {} for {}: run once with access to the Hub", filename, name_);
  }
  fail("the Hub model {} has no {}", name_, filename);
}

}  // namespace mezzo::io

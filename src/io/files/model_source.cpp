#include "io/files/model_source.h"

#include <array>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/hub/names.h"
#include "io/files/hub/repository.h"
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

ModelSource::ModelSource(std::string name_or_path) : name_(std::move(name_or_path)) {
  if (name_.empty()) fail("the model's name is empty: pass a folder or a Hub id");
  std::error_code error;
  const fs::file_status status = fs::status(name_, error);
  if (fs::is_directory(status)) {
    reject_unfinished_save(name_);
    return;
  }
  if (fs::exists(status)) fail("{} is a file: pass the folder that holds config.json", name_);
  if (!is_hub_id(name_)) {
    fail("cannot open the model folder {}: {}. A Hub id looks like google-bert/bert-base-uncased",
         name_, error.message());
  }
  const HubSettings settings = HubSettings::from_environment();
  hub_ = std::make_shared<HubRepository>(name_, settings, commit_in_this_process(name_, settings));
}

std::optional<fs::path> ModelSource::find(std::string_view filename) const {
  // A checkpoint can name further files, such as its shards.
  if (!is_plain_path(filename)) {
    fail("{}: \"{}\" cannot be a file of a model", name_, printable(filename));
  }
  if (hub_) return hub_->find(filename);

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

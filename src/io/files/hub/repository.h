#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/hub/cache.h"
#include "io/files/hub/client.h"
#include "io/files/hub/settings.h"

namespace mezzo::io {

// Empty until one of the repositories that share it has chosen.
struct SharedCommit {
  std::mutex mutex;
  std::string commit;
  bool out_of_reach = false;  // Whether it is the cached one, for want of an answer.
};

// A Hub model or data set, seen through the cache. The first find() fixes the commit: the head of
// the settings' revision, or the last one cached if the Hub stays out of reach.
class HubRepository {
 public:
  // `id` must pass is_hub_id, and file names is_inner_path.
  HubRepository(std::string id, HubSettings settings,
                std::shared_ptr<SharedCommit> shared = std::make_shared<SharedCommit>());

  // Throws if it cannot tell whether the commit has the file.
  std::optional<std::filesystem::path> find(std::string_view filename);

  // All the files of the commit.
  std::vector<std::string> list();

  // Whether only the cache is consulted.
  bool offline() const { return settings_.offline; }

 private:
  bool is_model() const { return settings_.kind == RepositoryKind::model; }
  const char* noun() const { return is_model() ? "model" : "data set"; }
  void fix_commit();
  std::string choose_commit();
  std::string latest_commit();
  void require_absent(std::string_view filename) const;
  std::string advice_to_use_snapshot() const;
  RemoteFile locate(std::string_view filename);
  std::optional<std::filesystem::path> fetch(std::string_view filename);
  void download(std::string_view filename, RemoteFile file, AtomicFile& output);

  std::string id_;
  HubSettings settings_;
  HubCache cache_;
  HubClient client_;
  std::shared_ptr<SharedCommit> shared_;
  std::string commit_;  // empty until the first find()
};

}  // namespace mezzo::io

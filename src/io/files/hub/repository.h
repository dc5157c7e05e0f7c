#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "io/files/hub/cache.h"
#include "io/files/hub/client.h"
#include "io/files/hub/settings.h"

namespace mezzo::io {

// A Hub model, seen through the cache. The first find() fixes the commit: the head of the main
// branch, or the last one cached if the Hub is out of reach.
class HubRepository {
 public:
  // `id` must pass is_hub_id, and file names is_plain_path.
  HubRepository(std::string id, HubSettings settings);

  std::optional<std::filesystem::path> find(std::string_view filename);

  // Whether only the cache is consulted.
  bool offline() const { return settings_.offline; }

 private:
  std::string choose_commit();
  std::string latest_commit();
  std::optional<std::filesystem::path> fetch(std::string_view filename);
  void download(std::string_view filename, const RemoteFile& file, AtomicFile& output);

  std::string id_;
  HubSettings settings_;
  HubCache cache_;
  HubClient client_;
  std::string commit_;  // empty until the first find()
};

}  // namespace mezzo::io

#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/files/file.h"
#include "io/files/hub/client.h"

namespace mezzo::io {

// One model's part of the Hugging Face cache, laid out and locked as huggingface_hub does it:
//
//   models--owner--name/refs/main                the last commit seen
//                      /blobs/ETAG               a file's content
//                      /snapshots/COMMIT/FILE    a link to its blob
//                      /.no_exist/COMMIT/FILE    marks a file that the commit lacks
//   .locks/models--owner--name/ETAG.lock
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, std::string_view id);

  std::optional<std::string> main_commit() const;
  void set_main_commit(std::string_view commit) const;

  std::optional<std::filesystem::path> find(std::string_view commit,
                                            std::string_view filename) const;

  bool known_absent(std::string_view commit, std::string_view filename) const;
  void mark_absent(std::string_view commit, std::string_view filename) const;

  // Puts the file into its commit's snapshot and returns its path there. Calls `write_content`
  // unless the cache holds the content already, or another process is fetching it.
  std::filesystem::path add(std::string_view filename, const RemoteFile& file,
                            const std::function<void(AtomicFile&)>& write_content) const;

 private:
  std::filesystem::path snapshot(std::string_view commit) const;
  std::filesystem::path absence_mark(std::string_view commit, std::string_view filename) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace mezzo::io

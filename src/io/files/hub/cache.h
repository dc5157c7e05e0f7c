#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.h"
#include "io/files/hub/client.h"

namespace mezzo::io {

// One model's or data set's part of the Hugging Face cache, laid out and locked as huggingface_hub
// does it:
//
//   models--owner--name/refs/BRANCH              the last commit seen
//                      /blobs/ETAG               a file's content
//                      /snapshots/COMMIT/FILE    a link to its blob
//                      /.no_exist/COMMIT/FILE    marks a file that the commit lacks
//                      /trees/COMMIT.json        lists a commit's files; only read here
//                      /.mezzo/COMMIT/FILE       Mezzo's own: how the last request for it ended
//                      /.mezzo/COMMIT.json       Mezzo's own: a data set's files
//   .locks/models--owner--name/ETAG.lock
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, std::string_view id,
           RepositoryKind kind = RepositoryKind::model);

  std::optional<std::string> commit_of(std::string_view branch) const;
  void set_commit(std::string_view branch, std::string_view commit) const;

  std::filesystem::path snapshot(std::string_view commit) const;

  std::optional<std::filesystem::path> find(std::string_view commit,
                                            std::string_view filename) const;

  bool known_absent(std::string_view commit, std::string_view filename) const;
  void mark_absent(std::string_view commit, std::string_view filename) const;

  // For a file that is neither here nor marked as absent, when the Hub cannot be asked. A mirror's
  // bare 404 counts here alone, since the Hub itself may have the file.
  enum class Evidence : std::uint8_t { none, absent, wanted };
  Evidence evidence(std::string_view commit, std::string_view filename) const;
  void record(std::string_view commit, std::string_view filename, Evidence evidence) const;

  // All of a commit's files, if they have been listed. A snapshot may hold only some.
  std::optional<std::vector<std::string>> listing(std::string_view commit) const;
  void set_listing(std::string_view commit, const std::vector<std::string>& files) const;

  // Puts the file into its commit's snapshot and returns its path there. Calls `write_content`
  // unless the cache holds the content already, or another process is fetching it.
  std::filesystem::path add(std::string_view filename, const RemoteFile& file,
                            const std::function<void(AtomicFile&)>& write_content) const;

 private:
  std::filesystem::path note(std::string_view commit, std::string_view filename) const;
  std::filesystem::path absence_mark(std::string_view commit, std::string_view filename) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace mezzo::io

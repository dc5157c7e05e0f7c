#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.h"

namespace mezzo::io {

// The sole right to change a folder, until it is destroyed or its process dies.
class FolderLock {
 public:
  // Both create the folder. The first is empty if another holds the lock, and the second waits.
  static std::optional<FolderLock> try_to_take(const std::filesystem::path& folder);
  static FolderLock take(const std::filesystem::path& folder);

  FolderLock(FolderLock&&) noexcept = default;
  FolderLock& operator=(FolderLock&&) noexcept = default;
  ~FolderLock();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  FolderLock(std::filesystem::path folder, Descriptor file);

  std::filesystem::path folder_;
  Descriptor file_;
};

// Locks a file, which it creates, until the result closes or the process dies. If it has to wait,
// it logs that another process is to `do_what`. Where locks do not work it goes on without one, so
// use it only to save work.
Descriptor lock_to_share_work(const std::filesystem::path& path, std::string_view do_what);

// The files that a pattern with *, ? or [] matches, in the order of their names. A path that exists
// is no pattern. Throws InputError if a pattern matches nothing.
std::vector<std::filesystem::path> matching_files(const std::filesystem::path& pattern);

// The paths, relative to `folder`, of all below it that is not a folder.
std::set<std::string> list_files(const std::filesystem::path& folder);

// Also creates the folders above `to`.
void copy_atomically(const std::filesystem::path& from, const std::filesystem::path& to);

// Makes the names in a folder outlast a power cut, where the file system allows it.
void sync_folder(const std::filesystem::path& folder);

}  // namespace mezzo::io

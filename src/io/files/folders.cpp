#include "io/files/folders.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <format>
#include <memory>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

// A lock on the folder itself would not reach other machines over NFS.
constexpr std::string_view kLockFile = ".mezzo-lock";

bool is_named(const Descriptor& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

FolderLock::FolderLock(fs::path folder, Descriptor file)
    : folder_(std::move(folder)), file_(std::move(file)) {}

FolderLock::~FolderLock() {
  const fs::path path = folder_ / kLockFile;
  if (is_named(file_, path)) unlink(path.c_str());
}

std::optional<FolderLock> FolderLock::try_to_take(const fs::path& folder) {
  create_folder(folder);
  const fs::path path = folder / kLockFile;
  while (true) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (file.get() < 0) {
      const std::string reason = std::generic_category().message(errno);
      fail("cannot write in {}: {}", folder.string(), reason);
    }
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) return std::nullopt;
      log(LogLevel::warning,
          std::format("{} is on a file system without locks: let nothing else write there",
                      folder.string()));
    }
    // The last holder may have removed the file since it was opened.
    if (is_named(file, path)) return FolderLock(folder, std::move(file));
  }
}

FolderLock FolderLock::take(const fs::path& folder) {
  for (bool first = true;; first = false) {
    if (std::optional<FolderLock> lock = try_to_take(folder)) return *std::move(lock);
    if (first) log(LogLevel::info, "waiting for another writer to leave " + folder.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

Descriptor lock_to_share_work(const fs::path& path, std::string_view do_what) {
  create_folder(path.parent_path());
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() >= 0 && flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    log(LogLevel::info, std::format("waiting for another process to {}", do_what));
    while (flock(file.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  return file;
}

std::vector<fs::path> matching_files(const fs::path& pattern) {
  std::error_code ignored;
  if (pattern.native().find_first_of("*?[") == std::string::npos || fs::exists(pattern, ignored)) {
    return {pattern};
  }
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) {
    fail("no file matches {}", pattern.string());
  }
  const std::set<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  return {names.begin(), names.end()};
}

std::set<std::string> list_files(const fs::path& folder) {
  std::set<std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.insert(entry.path().lexically_relative(folder));
  }
  return files;
}

void copy_atomically(const fs::path& from, const fs::path& to) {
  create_folder(to.parent_path());
  AtomicFile copy(to);
  read_chunks(from, [&](std::string_view chunk) { copy.write(chunk); });
  copy.commit();
}

void sync_folder(const fs::path& folder) {
  const Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() >= 0) fsync(descriptor.get());
}

}  // namespace mezzo::io

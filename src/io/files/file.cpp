#include "io/files/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "io/files/read_tap.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

// As huggingface_hub ends its partial downloads, so that either side tidies up after the other.
constexpr std::string_view kTemporarySuffix = ".incomplete";

[[noreturn]] void fail_to(std::string_view action, const fs::path& path, int error = errno) {
  if (error == ENOSPC || error == EDQUOT) {
    throw std::system_error(error, std::generic_category(),
                            std::format("cannot {} {}", action, path.string()));
  }
  fail("cannot {} {}: {}", action, path.string(), std::generic_category().message(error));
}

[[noreturn]] void throw_write_error(const fs::path& path, int error = errno) {
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

// Repeats a system call that a signal interrupted.
auto uninterrupted(auto call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

Descriptor open_to_read(const fs::path& path) {
  const int descriptor = uninterrupted([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  if (descriptor < 0) fail_to("read", path);
  return Descriptor(descriptor);
}

std::string_view read_chunk(const Descriptor& file, const fs::path& path, std::span<char> buffer,
                            bool fills) {
  std::size_t filled = 0;
  while (filled < buffer.size() && (fills || filled == 0)) {
    const std::span space = buffer.subspan(filled);
    const ssize_t count =
        uninterrupted([&] { return read(file.get(), space.data(), space.size()); });
    if (count < 0) fail_to("read", path);
    if (count == 0) break;
    filled += count;
  }
  const std::string_view chunk(buffer.data(), filled);
  ReadTap::notify(path, chunk);
  return chunk;
}

void read_chunks(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Descriptor file = open_to_read(path);
  std::array<char, kChunkBytes> buffer;
  for (std::string_view chunk; !(chunk = read_chunk(file, path, buffer)).empty();) take(chunk);
}

std::string read_file(const fs::path& path) {
  std::string content;
  read_chunks(path, [&](std::string_view chunk) { content += chunk; });
  return content;
}

std::string read_file(const fs::path& path, const limits::Limit& bytes) {
  std::error_code unknown;
  if (const auto size = fs::file_size(path, unknown); !unknown) bytes.check(size, path.native());
  std::string content;
  read_chunks(path, [&](std::string_view chunk) {
    bytes.check(content.size() + chunk.size(), path.native());
    content += chunk;
  });
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

void create_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to("create the folder", path, error.value());
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

InputFile::InputFile(fs::path path) : path_(std::move(path)), descriptor_(open_to_read(path_)) {
  struct stat status{};
  if (fstat(descriptor_.get(), &status) != 0) fail_to("read", path_);
  if (S_ISDIR(status.st_mode)) fail_to("read", path_, EISDIR);
  size_ = status.st_size;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] {
      return pread(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    if (count < 0) fail_to("read", path_);
    if (count == 0) fail("{} ends early: it has no byte {}", path_.string(), offset);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string InputFile::head(std::uint64_t count) const {
  std::string bytes(std::min(count, size_), '\0');
  read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void reject_git_lfs_pointer(std::string_view content, std::string_view file) {
  if (content.starts_with(kGitLfsStart)) {
    fail("{} is only a Git LFS pointer: run `git lfs pull` in its folder", file);
  }
}

void reject_git_lfs_pointer(const InputFile& file) {
  reject_git_lfs_pointer(file.head(kGitLfsStart.size()), file.path().native());
}

// Not mkstemp, whose files only their owner may read.
AtomicFile::AtomicFile(fs::path path, fs::perms permissions)
    : path_(std::move(path)),
      temporary_(
          std::format("{}.{:08x}{}", path_.string(), std::random_device()(), kTemporarySuffix)),
      descriptor_(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       static_cast<mode_t>(permissions))) {
  if (descriptor_.get() < 0) fail_to("create", path_);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        uninterrupted([&] { return ::write(descriptor_.get(), bytes.data(), bytes.size()); });
    if (count < 0) throw_write_error(path_);
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::start_over() {
  if (ftruncate(descriptor_.get(), 0) != 0 || lseek(descriptor_.get(), 0, SEEK_SET) != 0) {
    throw_write_error(path_);
  }
}

void AtomicFile::commit() {
  // EINVAL: the file system cannot sync.
  if (uninterrupted([&] { return fsync(descriptor_.get()); }) != 0 && errno != EINVAL) {
    throw_write_error(path_);
  }
  descriptor_ = Descriptor(-1);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) throw_write_error(path_);
  temporary_.clear();

  // Makes the new name outlast a power cut, where the folder allows it.
  const Descriptor folder(open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());
}

void AtomicFile::remove_leftovers(const fs::path& path) {
  const std::string prefix = path.filename().string() + '.';
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(path), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(kTemporarySuffix)) fs::remove(entry, ignored);
  }
}

}  // namespace mezzo::io

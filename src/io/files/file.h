#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "io/limits.h"

// A path that cannot be read or created is an InputError. A write that fails, as on a full disk,
// is a std::system_error. Both name the file.
namespace mezzo::io {

inline constexpr std::size_t kChunkBytes = 65536;

// Hands on the content in pieces of kChunkBytes, and then the rest. Also reads pipes.
void read_chunks(const std::filesystem::path& path,
                 const std::function<void(std::string_view chunk)>& take);

// Of any size.
std::string read_file(const std::filesystem::path& path);

// For a file that someone else wrote: stops at the limit, or before reading if the size is known.
std::string read_file(const std::filesystem::path& path, const limits::Limit& bytes);

// Replaces the file atomically. Its folder must exist.
void write_file(const std::filesystem::path& path, std::string_view content);

// Creates the folder and those above it, unless they exist.
void create_folder(const std::filesystem::path& path);

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

Descriptor open_to_read(const std::filesystem::path& path);

// The next bytes, in `buffer`; none at the end. Unless it `fills` that, it takes what a pipe has.
std::string_view read_chunk(const Descriptor& file, const std::filesystem::path& path,
                            std::span<char> buffer, bool fills = true);

// Random access to a file, without mapping or buffering it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  // Fills all of `bytes` or throws. Threads may call it at once.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

  // The first `count` bytes, or all of a shorter file.
  std::string head(std::uint64_t count) const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

// How the file begins that a clone without Git LFS holds in place of a large one.
inline constexpr std::string_view kGitLfsStart = "version https://git-lfs";

// Throws if the file is such a pointer.
void reject_git_lfs_pointer(std::string_view content, std::string_view file);
void reject_git_lfs_pointer(const InputFile& file);

// A file that appears whole at commit(), or never. Until then `path` keeps what it held.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path,
                      std::filesystem::perms permissions = std::filesystem::perms{0666});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void start_over();
  void commit();

  // Where the bytes are until then.
  const std::filesystem::path& temporary() const { return temporary_; }

  // Removes what killed writers of `path` left beside it. None may be at work now.
  static void remove_leftovers(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty once committed
  Descriptor descriptor_;
};

}  // namespace mezzo::io

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A checksum is the XXH3 hash of some bytes, as 16 hexadecimal digits.
namespace mezzo::io {

class Checksum {
 public:
  Checksum();
  ~Checksum();

  void add(std::string_view bytes);
  std::string text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);
std::string checksum_of_bytes(std::string_view bytes);

// Of a regular file. Throws InputError if it is unreadable.
std::string checksum_of(const std::filesystem::path& file);

// Of one file, the same. Empty unless all are regular files: a pipe can be read only once.
std::string checksum_of_all(std::span<const std::filesystem::path> files);

using FileChecksums = std::map<std::filesystem::path, std::string>;

// Of what `read` takes from each of `files`, which may be pipes.
FileChecksums checksums_as_read(const std::vector<std::filesystem::path>& files,
                                const std::function<void()>& read);

}  // namespace mezzo::io

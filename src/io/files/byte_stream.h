#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.h"

namespace mezzo::io {

inline constexpr std::string_view kStandardInput = "-";

class Unpacker;

// The bytes of a data file, of a pipe or of standard input, a chunk at a time. What gzip or zstd
// has packed is unpacked. Damage, and unfolding past the limit, are InputErrors.
class ByteStream {
 public:
  explicit ByteStream(const std::filesystem::path& path);
  ByteStream(ByteStream&& other) noexcept;
  ~ByteStream();

  // Of the file itself, until the first call of `next`.
  bool starts_with(std::string_view bytes) const { return input_.starts_with(bytes); }

  // Empty at the end. Valid until the next call.
  std::string_view next();

  // Whether standard input stays silent for so long. Never true of a file.
  bool pauses_for(std::chrono::milliseconds time) const;

 private:
  bool refill();
  std::string_view unpack();

  std::filesystem::path path_;
  Descriptor file_;
  std::vector<char> read_;
  std::string_view input_;  // What is left of read_.
  uint64_t bytes_read_ = 0;
  bool has_ended_ = false;

  std::unique_ptr<Unpacker> unpacker_;  // Null for a plain file.
  std::vector<char> unpacked_;
  uint64_t bytes_unpacked_ = 0;
  bool may_hold_output_ = false;
};

// In lower case, and before any .gz or .zst: ".csv" for "a.CSV.gz".
std::string format_extension(const std::filesystem::path& path);

}  // namespace mezzo::io

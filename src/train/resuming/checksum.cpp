#include "train/resuming/checksum.h"

#include <format>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/files/file.h"
#include "io/files/read_tap.h"

namespace mezzo::train {
namespace {

class Hash {
 public:
  Hash() { XXH3_64bits_reset(&state_); }

  void add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  std::string text() const { return std::format("{:016x}", XXH3_64bits_digest(&state_)); }

 private:
  XXH3_state_t state_{};
};

}  // namespace

std::string checksum_of_bytes(std::string_view bytes) {
  Hash hash;
  hash.add(bytes);
  return hash.text();
}

std::string checksum_of(const std::filesystem::path& file) {
  Hash hash;
  io::read_chunks(file, [&](std::string_view chunk) { hash.add(chunk); });
  return hash.text();
}

FileChecksums checksums_as_read(const std::vector<std::filesystem::path>& files,
                                const std::function<void()>& read) {
  std::map<std::filesystem::path, Hash> hashes;
  for (const std::filesystem::path& file : files) hashes.try_emplace(file);
  const io::ReadTap tap([&](const std::filesystem::path& file, std::string_view chunk) {
    if (const auto hash = hashes.find(file); hash != hashes.end()) hash->second.add(chunk);
  });
  read();
  FileChecksums checksums;
  for (const auto& [file, hash] : hashes) checksums[file] = hash.text();
  return checksums;
}

}  // namespace mezzo::train

#include "io/files/checksum.h"

#include <format>
#include <system_error>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/files/file.h"
#include "io/files/read_tap.h"

namespace mezzo::io {

struct Checksum::State {
  XXH3_state_t hash{};
};

Checksum::Checksum() : state_(std::make_unique<State>()) {
  XXH3_64bits_reset(&state_->hash);
}

Checksum::~Checksum() = default;

void Checksum::add(std::string_view bytes) {
  XXH3_64bits_update(&state_->hash, bytes.data(), bytes.size());
}

std::string Checksum::text() const {
  return std::format("{:016x}", XXH3_64bits_digest(&state_->hash));
}

uint64_t hash_of(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string checksum_of_bytes(std::string_view bytes) {
  Checksum hash;
  hash.add(bytes);
  return hash.text();
}

std::string checksum_of(const std::filesystem::path& file) {
  Checksum hash;
  read_chunks(file, [&](std::string_view chunk) { hash.add(chunk); });
  return hash.text();
}

std::string checksum_of_all(std::span<const std::filesystem::path> files) {
  std::string each;
  for (const std::filesystem::path& file : files) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return "";
    each += checksum_of(file);
  }
  return files.size() == 1 ? each : checksum_of_bytes(each);
}

FileChecksums checksums_as_read(const std::vector<std::filesystem::path>& files,
                                const std::function<void()>& read) {
  std::map<std::filesystem::path, Checksum> hashes;
  for (const std::filesystem::path& file : files) hashes.try_emplace(file);
  const ReadTap tap([&](const std::filesystem::path& file, std::string_view chunk) {
    if (const auto hash = hashes.find(file); hash != hashes.end()) hash->second.add(chunk);
  });
  read();
  FileChecksums checksums;
  for (const auto& [file, hash] : hashes) checksums[file] = hash.text();
  return checksums;
}

}  // namespace mezzo::io

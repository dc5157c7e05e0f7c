#include "train/checksum.h"

#include <format>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/files/file.h"

namespace mezzo::train {

std::string checksum_of_bytes(std::string_view bytes) {
  return std::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string checksum_of(const std::filesystem::path& file) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  io::read_chunks(file, [&](std::string_view chunk) {
    XXH3_64bits_update(&state, chunk.data(), chunk.size());
  });
  return std::format("{:016x}", XXH3_64bits_digest(&state));
}

}  // namespace mezzo::train

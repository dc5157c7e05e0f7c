#include "train/checksum.h"

#include <cstddef>
#include <format>
#include <span>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "train/file_pieces.h"

namespace mezzo::train {

std::string checksum_of(const std::filesystem::path& file) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  each_piece_of(io::InputFile(file), [&](std::span<const std::byte> piece) {
    XXH3_64bits_update(&state, piece.data(), piece.size());
  });
  return std::format("{:016x}", XXH3_64bits_digest(&state));
}

}  // namespace mezzo::train

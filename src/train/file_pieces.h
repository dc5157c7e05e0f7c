#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "io/files/file.h"

namespace mezzo::train {

// Calls `use` with the file's bytes, in order, a mebibyte at a time.
template <class Use>
void each_piece_of(const io::InputFile& file, Use use) {
  std::vector<std::byte> buffer(size_t{1} << 20U);
  for (uint64_t offset = 0; offset < file.size(); offset += buffer.size()) {
    const auto piece = std::span(buffer).first(std::min(buffer.size(), file.size() - offset));
    file.read(offset, piece);
    use(piece);
  }
}

inline void copy_atomically(const std::filesystem::path& from, const std::filesystem::path& to) {
  const io::InputFile source(from);
  io::AtomicFile copy(to);
  each_piece_of(source, [&](std::span<const std::byte> piece) { copy.write(piece); });
  copy.commit();
}

}  // namespace mezzo::train

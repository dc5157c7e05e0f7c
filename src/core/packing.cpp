#include "mezzo/core/packing.h"

#include <algorithm>

#include "base/fail.h"

namespace mezzo {

Packing Packing::from_lengths(std::span<const int64_t> lengths) {
  Packing packing;
  for (const int64_t length : lengths) {
    if (length <= 0) {
      fail("sequence {} has length {}; each needs at least one token", packing.sequences(), length);
    }
    packing.offsets_.push_back(packing.tokens() + length);
    packing.max_length_ = std::max(packing.max_length_, length);
  }
  return packing;
}

Packing Packing::uniform(int64_t sequences, int64_t length) {
  if (sequences < 0) fail("cannot pack {} sequences", sequences);
  return from_lengths(std::vector<int64_t>(sequences, length));
}

}  // namespace mezzo

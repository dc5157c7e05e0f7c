#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mezzo/core/encoding.h"

namespace mezzo::tokenizers {

// The special ids around a text or a pair, and the type ids of it all.
struct Frame {
  struct Special {
    int32_t id = 0;
    int32_t type = 0;
  };

  std::vector<Special> before;
  int32_t first_type = 0;
  std::vector<Special> between;  // Empty for a single text.
  int32_t second_type = 0;
  std::vector<Special> after;

  std::vector<Special> specials() const;
  size_t size() const { return before.size() + between.size() + after.size(); }
  bool has_type_ids() const;

  // Leaves the type ids empty if all are 0, or if they are not `typed`.
  Encoding wrap(std::span<const int32_t> first, std::span<const int32_t> second, bool typed) const;
};

}  // namespace mezzo::tokenizers

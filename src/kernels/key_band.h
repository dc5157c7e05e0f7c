#pragma once

#include <cstdint>

namespace mezzo::kernels {

// The keys that a query may see: from `before` positions before its own to `after` positions after
// it. Where either is bounded, the queries are the last positions of their sequence.
struct KeyBand {
  static constexpr int64_t kUnbounded = int64_t{1} << 40U;

  int64_t before = kUnbounded;
  int64_t after = kUnbounded;

  constexpr bool is_bounded() const { return before < kUnbounded || after < kUnbounded; }

  // The position of a sequence's first query.
  constexpr int64_t lead(int64_t queries, int64_t keys) const {
    return is_bounded() ? keys - queries : 0;
  }

  constexpr int64_t first_key(int64_t position) const {
    return position > before ? position - before : 0;
  }
  constexpr int64_t end_key(int64_t position, int64_t keys) const {
    return position + after < keys ? position + after + 1 : keys;
  }

  // How many pairs of a query and a key it lets meet.
  constexpr int64_t pairs(int64_t queries, int64_t keys) const {
    if (!is_bounded()) return queries * keys;
    int64_t count = 0;
    for (int64_t i = keys - queries; i < keys; ++i) count += end_key(i, keys) - first_key(i);
    return count;
  }
};

}  // namespace mezzo::kernels

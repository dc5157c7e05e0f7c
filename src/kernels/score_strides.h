#pragma once

#include <cstdint>

namespace mezzo::kernels {

// Locates a term of the scores, [sequences, heads, queries, keys], in memory. Keys are contiguous,
// and a stride of 0 shares the term along that axis. A query stride of -1 makes the term a function
// of key minus query.
struct ScoreStrides {
  int64_t sequence = 0;
  int64_t head = 0;
  int64_t query = 0;
  int64_t origin = 0;

  constexpr int64_t offset(int64_t s, int64_t h, int64_t q) const {
    return origin + s * sequence + h * head + q * query;
  }
};

}  // namespace mezzo::kernels

#pragma once

#include <cstdint>

namespace mezzo::kernels {

// Turns columns j and j + head_dim / 2 of each head, as a point in the plane, by its row's angle j.
struct Rotation {
  const float* x;      // [rows, cols]
  const float* turns;  // [rows, head_dim]: the angles' cosines, then their sines.
  int64_t rows;
  int64_t cols;
  int64_t head_dim;
  float direction;  // 1, or -1 to turn back.
};

}  // namespace mezzo::kernels

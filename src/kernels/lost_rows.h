#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/operand.h"

// One scale serves a whole operand, so a huge row can push the others out of fp16's range. Such a
// row is made NaN: it then fails as an overflow does, and a replay names the layer.
namespace mezzo::kernels {

// Below this, fp16 has fewer bits than bf16.
inline constexpr float kLeastUsableFp16 = 0x1p-16F;
// The least ratio between an operand's bound and the largest value of a row that is lost.
inline constexpr double kLosingSpread = 0x1p30;

// Whether a row with this largest magnitude is lost at this scale.
MEZZO_ON_ANY_DEVICE inline bool is_lost(float largest, float scale) {
  return largest >= kLeastUsableFp16 && largest / scale < kLeastUsableFp16;
}

// `rounded` is the `cols` values of `row`, in range-scaled fp16. A row that is too small for plain
// fp16 too is left alone: it is as good as zero. Returns whether it was marked.
inline bool mark_if_lost(const float* row, uint16_t* rounded, int64_t cols) {
  constexpr uint16_t kMagnitudeBits = 0x7FFF;
  constexpr uint16_t kLeastUsableBits = 0x0100;
  constexpr uint16_t kNanBits = 0x7E00;
  bool matters = false;
  for (int64_t j = 0; j < cols; ++j) {
    if ((rounded[j] & kMagnitudeBits) >= kLeastUsableBits) return false;
    matters = matters || fabsf(row[j]) >= kLeastUsableFp16;
  }
  if (matters) rounded[0] = kNanBits;
  return matters;
}

}  // namespace mezzo::kernels

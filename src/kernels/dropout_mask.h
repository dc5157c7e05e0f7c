#pragma once

#include <cstdint>

namespace mezzo::kernels {

// A dropout mask as a function of (seed, row, column). Backward regenerates it rather than storing
// it, and every back end and thread count draws the same one.
struct DropoutMask {
  // The finalizer of MurmurHash3, and the golden ratio as the step between columns.
  static constexpr uint32_t kMultiplier1 = 0x85EBCA6B;
  static constexpr uint32_t kMultiplier2 = 0xC2B2AE35;
  static constexpr uint32_t kColumnStep = 0x9E3779B9;

  double rate = 0;  // In [0, 1).
  uint64_t seed = 0;

  static constexpr uint32_t mix(uint32_t x) {
    x = (x ^ (x >> 16U)) * kMultiplier1;
    x = (x ^ (x >> 13U)) * kMultiplier2;
    return x ^ (x >> 16U);
  }

  bool active() const { return rate > 0; }
  double gain() const { return 1 / (1 - rate); }
  uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }

  constexpr uint32_t row_key(int64_t row) const {
    return mix(mix(static_cast<uint32_t>(row) ^ static_cast<uint32_t>(seed >> 32U)) +
               static_cast<uint32_t>(seed));
  }

  constexpr uint32_t bits(int64_t row, int64_t column) const {
    return mix(row_key(row) + static_cast<uint32_t>(column) * kColumnStep);
  }

  bool keeps(int64_t row, int64_t column) const { return bits(row, column) >= threshold(); }
};

}  // namespace mezzo::kernels

#pragma once

#include <cstdint>

#include "gpu/emulator/half_types.h"

struct __half {
  uint16_t bits;
};

inline __half __float2half_rn(float x) {
  return {mezzo::emulator::round_to_fp16(x)};
}

inline __half __ushort_as_half(uint16_t bits) {
  return {bits};
}

inline float __half2float(__half x) {
  return mezzo::emulator::widen_fp16(x.bits);
}

inline uint16_t __half_as_ushort(__half x) {
  return x.bits;
}

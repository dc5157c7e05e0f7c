#pragma once

#include <cstdint>

#include "gpu/emulator/half_types.h"

struct __nv_bfloat16 {
  uint16_t bits;
};

inline __nv_bfloat16 __float2bfloat16_rn(float x) {
  return {mezzo::emulator::round_to_bf16(x)};
}

inline float __bfloat162float(__nv_bfloat16 x) {
  return mezzo::emulator::widen_bf16(x.bits);
}

inline uint16_t __bfloat16_as_ushort(__nv_bfloat16 x) {
  return x.bits;
}

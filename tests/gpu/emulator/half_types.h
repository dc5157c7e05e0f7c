#pragma once

#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Half.h>

#include <cstdint>

namespace mezzo::emulator {

inline uint16_t round_to_fp16(float x) {
  return c10::Half(x).x;
}

inline uint16_t round_to_bf16(float x) {
  return c10::BFloat16(x).x;
}

inline float widen_fp16(uint16_t bits) {
  return c10::Half(bits, c10::Half::from_bits());
}

inline float widen_bf16(uint16_t bits) {
  return c10::BFloat16(bits, c10::BFloat16::from_bits());
}

}  // namespace mezzo::emulator

#pragma once

#include <cstdint>
#include <string_view>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The type of matrix operands and of activations saved for backward. Sums are fp32.
enum class Precision : std::uint8_t {
  fp32,
  fp16,
  bf16,
  /// Range-scaled fp16, whose products a CPU computes in blocks of 16-bit integers. On a GPU it is
  /// range-scaled fp16 alone.
  int16
};

/// Whether it has fp16's range, and so a loss scale.
constexpr bool stores_fp16(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::int16;
}

/// "fp32", "fp16", "bf16" or "int16".
std::string_view to_string(Precision precision);

/// bf16 where this processor has matrix instructions for it. Otherwise int16 where it multiplies
/// integers faster than floats, and else fp16.
Precision fastest_precision();

}  // namespace MEZZO_PUBLIC mezzo

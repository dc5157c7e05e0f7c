#pragma once

#include <cstdint>
#include <string_view>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The type of matrix operands and of activations saved for backward. Sums are always fp32.
enum class Precision : std::uint8_t { fp32, fp16, bf16 };

/// "fp32", "fp16" or "bf16".
std::string_view to_string(Precision precision);

/// bf16 where this processor has matrix instructions for it. Otherwise fp16, which is then as fast
/// and has three more bits.
Precision fastest_precision();

}  // namespace MEZZO_PUBLIC mezzo

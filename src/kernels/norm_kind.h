#pragma once

#include <cstdint>

namespace mezzo::kernels {

// What a norm does to a row before its weight and bias apply.
enum class NormKind : std::uint8_t {
  layer,  // Brings it to mean 0 and variance 1.
  rms,    // Brings it to a mean square of 1.
  none,   // Nothing: a NoNorm.
};

}  // namespace mezzo::kernels

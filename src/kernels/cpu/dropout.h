#pragma once

#include <cstdint>

#include "kernels/dropout_mask.h"

namespace mezzo::kernels {

// out = x * mask * gain, both [rows, cols]. It is its own backward.
void dropout(const float* x, int64_t rows, int64_t cols, const DropoutMask& mask, float* out);

}  // namespace mezzo::kernels

#pragma once

#include <cstdint>

// Masks of a byte a value.
namespace mezzo::kernels {

// out = x * gain where the flag is set, and 0 elsewhere.
void keep_flagged(const float* x, const bool* flags, float gain, int64_t size, float* out);

// out = max(x, 0), with a flag for each value that is kept. NaN is.
void relu_with_flags(const float* x, int64_t size, float* out, bool* flags);

}  // namespace mezzo::kernels

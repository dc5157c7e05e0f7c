#pragma once

#include <cstdint>

#include "kernels/operand.h"

namespace mezzo::kernels {

// The largest magnitude in x[0, size). It may pass over a NaN, which then travels on in the data.
float abs_max(const float* x, int64_t size);

// What rounding found on the way.
struct Extent {
  float largest;        // As abs_max gives it.
  bool may_lose_a_row;  // See kernels/lost_rows.h.
};

// Rounds x, [rows, cols], into `out` unless that is null. Sets column_sums, [cols], unless null.
Extent narrow(const float* x, int64_t rows, int64_t cols, const Narrowed& out, float* column_sums);

// Writes the values of x, whose col_stride is 1, to out, [rows, cols].
void widen(const Operand& x, float* out);

}  // namespace mezzo::kernels

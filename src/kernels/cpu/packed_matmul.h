#pragma once

#include "kernels/cpu/product.h"

namespace mezzo::kernels {

// Mezzo's own product, for m, n, k > 0. A blocked product has to copy its operands into cache-sized
// panels anyway; this one widens and scales them on the way, so 16-bit operands cost nothing extra
// on a processor with no 16-bit arithmetic. The bits do not depend on the number of threads.
void packed_matmul(const Product& product);

}  // namespace mezzo::kernels

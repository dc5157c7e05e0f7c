#pragma once

#include <cstdint>

#include "kernels/operand.h"
#include "mezzo/core/activation.h"

namespace mezzo::kernels {

// out = f(z) over `size` elements. Also rounds z into `saved`, of out's dtype, unless that is null.
void activate(Activation f, const float* z, int64_t size, const Narrowed& out,
              const Narrowed& saved);

// dz = grad * f'(z), all dense and of z's shape; dz has z's dtype. Sets column_sums to those of the
// unrounded dz, unless null.
void activate_backward(Activation f, const float* grad, const Operand& z, const Narrowed& dz,
                       float* column_sums);

}  // namespace mezzo::kernels

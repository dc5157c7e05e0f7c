#pragma once

#include <ATen/core/Tensor.h>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Dropout on `[..., width]` that saves no mask, and draws the same one on every device. It returns
/// fp32, or fp64 for fp64; at rate 0 it returns `input` itself, so pass that in evaluation. Throws
/// InputError unless `rate` is at least 0 and below 1.
at::Tensor dropout(const at::Tensor& input, double rate);

}  // namespace MEZZO_PUBLIC mezzo

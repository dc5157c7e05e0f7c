#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo::ops {

// Dropout on `[..., width]` that saves no mask. At rate 0 it returns x.
at::Tensor dropout(const at::Tensor& x, double rate);

}  // namespace mezzo::ops

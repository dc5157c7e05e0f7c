#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace mezzo {

/// A loss summed over `count` labels, so that micro-batches of any size accumulate to the mean.
struct Loss {
  at::Tensor sum;  ///< One element.
  int64_t count = 1;
};

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// A loss summed over `count` labels, so that micro-batches of any size accumulate to the mean.
struct Loss {
  at::Tensor sum;     ///< One floating element, in fp32 from Mezzo's models.
  int64_t count = 1;  ///< With 0, the micro-batch adds nothing and `sum` may be undefined.
};

}  // namespace MEZZO_PUBLIC mezzo

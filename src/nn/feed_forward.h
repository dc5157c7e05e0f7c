#pragma once

#include "mezzo/nn/linear.h"
#include "ops/linear.h"

namespace mezzo {

// down(f(up(x))), fused. Not a module, since each family keeps the two layers under other names.
inline at::Tensor feed_forward(const at::Tensor& x, const Linear& up, Activation f,
                               const Linear& down) {
  return ops::feed_forward(x, {up->weight, up->bias}, f, {down->weight, down->bias});
}

}  // namespace mezzo

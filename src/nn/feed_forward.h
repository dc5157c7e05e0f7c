#pragma once

#include "mezzo/nn/linear.h"
#include "ops/feed_forward.h"

namespace mezzo {

// down(dropout(f(up(x)) * linear(x))), fused; only a gated activation has `linear`. Not a module,
// since each family keeps the layers under other names.
inline at::Tensor feed_forward(const at::Tensor& x, const Linear& up, Activation f,
                               const Linear& down, double dropout = 0,
                               const Linear& linear = nullptr) {
  return ops::feed_forward(x, {.up = {up->weight, up->bias},
                               .f = f,
                               .down = {down->weight, down->bias},
                               .dropout = dropout,
                               .linear = linear ? linear->weight : at::Tensor()});
}

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include "mezzo/core/activation.h"
#include "ops/linear.h"

namespace mezzo::ops {

struct FeedForward {
  Affine up;
  Activation f;
  Affine down;
  double dropout = 0;
  at::Tensor linear;     // For a gated activation, a weight like that of `up`.
  bool stacked = false;  // That weight is instead the second half of the rows of `up`'s.
};

// down(dropout(f(up(x)) * linear(x))). The wide activations in between are saved in the format
// only.
at::Tensor feed_forward(const at::Tensor& x, const FeedForward& layers);

class AffineInputs;
AffineInputs checked_inputs(const at::Tensor& x, const FeedForward& layers);

}  // namespace mezzo::ops

#pragma once

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"
#include "kernels/rotation.h"
#include "mezzo/core/activation.h"

// Outputs that are null are left out. One with a scale needs at least one element.
namespace mezzo::kernels::cuda {

void rotate(Queue& queue, const Rotation& args, Target out);

// dropout(f(z) * linear), where only a gated activation has `linear`.
struct Activating {
  Shape shape;
  Activation f;
  DropoutMask dropout;
  Source z;
  Source linear;
};

// `bound` is one on z, or null. Without it, or with a gate, range scales cost a pass.
void activate(Queue& queue, const Activating& args, const float* bound, Target out, Target saved_z,
              Target saved_linear);

// `bound` is as above, on `grad`. The rows of z's gradient are added to `column_sums`.
void activate_backward(Queue& queue, const Activating& args, Source grad, const float* bound,
                       Target grad_z, Target grad_linear, float* column_sums);

}  // namespace mezzo::kernels::cuda

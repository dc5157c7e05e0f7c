#pragma once

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"
#include "kernels/rotation.h"
#include "mezzo/core/activation.h"

// Outputs that are null are left out. One with a scale needs at least one element.
namespace mezzo::kernels::cuda {

// Writes dropout(x), and the sum of its rows.
void narrow(Queue& queue, Shape shape, const float* x, const DropoutMask& dropout, Target out,
            float* column_sums);

// Calls mark_if_lost for each row. `rounded` is x in range-scaled fp16.
void mark_lost_rows(Queue& queue, Shape shape, const float* x, Target rounded);

void rotate(Queue& queue, const Rotation& args, Target out);

// dropout(f(z) * linear), where only a gated activation has `linear`.
struct Activating {
  Shape shape;
  Activation f;
  DropoutMask dropout;
  Source z;
  Source linear;
};

void activate(Queue& queue, const Activating& args, Target out, Target saved_z,
              Target saved_linear);

// `column_sums` are those of the gradient of z.
void activate_backward(Queue& queue, const Activating& args, const float* grad, Target grad_z,
                       Target grad_linear, float* column_sums);

}  // namespace mezzo::kernels::cuda

#pragma once

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"
#include "kernels/norm_kind.h"

namespace mezzo::kernels::cuda {

// y = Norm(dropout(x) + residual) * weight + bias
struct NormForward {
  NormKind kind;
  Shape shape;
  Source x;
  DropoutMask dropout;
  const float* residual;  // May be null.
  const float* weight;
  const float* bias;  // May be null.
  float eps;

  float* y;
  float* sum;         // dropout(x) + residual. May be null.
  Target normalized;  // For backward: each row of the sum, centered, times its factor. May be null.
  float* row_factors;  // One over the deviation; for NoNorm, a power of two.

  // y as the next product takes it, with lost rows marked. May be null, and must be for NoNorm. Its
  // scale comes from the bounds, which the weight and the bias give without a look at y.
  Target operand;
  Maxima operand_bounds;
};

void layer_norm(Queue& queue, const NormForward& args);

struct NormBackward {
  NormKind kind;
  Shape shape;
  const float* grad;
  const float* skip_grad;  // Of the sum. May be null.
  Source normalized;
  const float* row_factors;
  const float* weight;
  DropoutMask dropout;

  float* grad_sum;
  float* grad_x;  // May be null.
  Maxima grad_x_maxima;
  float* grad_weight;  // These two are added to, and may be null.
  float* grad_bias;
};

void layer_norm_backward(Queue& queue, const NormBackward& args);

}  // namespace mezzo::kernels::cuda

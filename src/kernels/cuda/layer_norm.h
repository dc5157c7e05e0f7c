#pragma once

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"
#include "kernels/norm_kind.h"

namespace mezzo::kernels::cuda {

// y = Norm(dropout(x) + residual) * weight + bias
struct NormForward {
  NormKind kind;
  Shape shape;
  const float* x;
  DropoutMask dropout;
  const float* residual;  // May be null.
  const float* weight;
  const float* bias;  // May be null.
  float eps;

  float* y;
  float* sum;         // dropout(x) + residual. May be null.
  Target normalized;  // For backward: each row of the sum, centered, times its factor. May be null.
  float* row_factors;  // One over the deviation; for NoNorm, a power of two.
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
  float* grad_x;  // May be `grad_sum` if there is no dropout.
  float* grad_weight;
  float* grad_bias;  // May be null.
};

void layer_norm_backward(Queue& queue, const NormBackward& args);

}  // namespace mezzo::kernels::cuda

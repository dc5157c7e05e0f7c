#pragma once

#include <cstdint>

#include "kernels/dropout_mask.h"
#include "kernels/operand.h"

namespace mezzo::kernels {

// y = normalized * weight + bias, where `normalized` is dropout(x) + residual with each row brought
// to mean 0 and variance 1. Matrices are dense [rows, cols].
struct LayerNormForward {
  int64_t rows;
  int64_t cols;
  const float* x;
  DropoutMask dropout;
  const float* residual;  // May be null.
  const float* weight;    // [cols]
  const float* bias;      // [cols]
  float eps;

  float* y;
  Narrowed normalized;  // May be null.
  float* inverse_std;   // [rows]
};
void layer_norm(const LayerNormForward& args);

struct LayerNormBackward {
  const float* grad;
  Operand normalized;
  const float* inverse_std;
  const float* weight;
  DropoutMask dropout;

  float* grad_sum;  // Of dropout(x) + residual.
  float* grad_x;    // Written only if dropout is active; otherwise it equals grad_sum.
  float* grad_weight;
  float* grad_bias;
};
void layer_norm_backward(const LayerNormBackward& args);

}  // namespace mezzo::kernels

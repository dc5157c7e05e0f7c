#pragma once

#include <cstdint>

#include "kernels/dropout_mask.h"
#include "kernels/norm_kind.h"
#include "kernels/operand.h"

namespace mezzo::kernels {

// y = normalize(sum) * weight + bias, where sum = dropout(x) + residual. Matrices are dense
// [rows, cols].
struct LayerNormForward {
  NormKind kind = NormKind::layer;
  int64_t rows;
  int64_t cols;
  const float* x;
  DropoutMask dropout;
  const float* residual;  // May be null.
  const float* weight;    // [cols]
  const float* bias;      // [cols], or null.
  float eps;
  bool range_scaled = false;

  float* y;
  float* sum = nullptr;  // May be null.
  // For backward: each row, centered if the norm does that, times its factor. May be null. The
  // factor is one over the row's deviation. NoNorm's rows have no bound that is known beforehand,
  // so under range scaling theirs is a power of two that brings the row below 1.
  Narrowed normalized;
  float* row_factors;  // [rows]
};
void layer_norm(const LayerNormForward& args);

struct LayerNormBackward {
  NormKind kind = NormKind::layer;
  const float* grad;
  const float* skip_grad = nullptr;  // What reaches `sum` from its other readers; may be null.
  Operand normalized;
  const float* row_factors;
  const float* weight;
  DropoutMask dropout;

  float* grad_sum;
  float* grad_x;  // Written only if dropout is active; otherwise it equals grad_sum.
  float* grad_weight;
  float* grad_bias;  // May be null.
};
void layer_norm_backward(const LayerNormBackward& args);

}  // namespace mezzo::kernels

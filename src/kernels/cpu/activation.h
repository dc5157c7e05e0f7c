#pragma once

#include <array>
#include <cstdint>

#include "kernels/dropout_mask.h"
#include "kernels/operand.h"
#include "mezzo/core/activation.h"

namespace mezzo::kernels {

// out = dropout(f(z) * linear). Matrices are dense [rows, cols], and the narrow ones share a dtype.
struct ActivationForward {
  Activation f;
  int64_t rows;
  int64_t cols;
  const float* z;
  const float* linear = nullptr;  // Null unless the activation is gated.
  DropoutMask dropout;

  Narrowed out;
  // Rounded copies for backward; may be null.
  Narrowed saved_z;
  Narrowed saved_linear;
};
void activate(const ActivationForward& args);

// The largest magnitude in a gated activation's `out`, before dropout. It writes nothing.
float gated_bound(const ActivationForward& args);

struct ActivationBackward {
  Activation f;
  const float* grad;
  Operand z;
  Operand linear;  // Null unless the activation is gated.
  DropoutMask dropout;

  Narrowed grad_z;
  Narrowed grad_linear;          // Has a survey only if grad_z does.
  float* column_sums = nullptr;  // Of the unrounded grad_z; may be null.
};
void activate_backward(const ActivationBackward& args);

// The same for its grad_z and its grad_linear.
std::array<float, 2> gated_gradient_bounds(const ActivationBackward& args);

}  // namespace mezzo::kernels

#pragma once

#include <cstdint>
#include <span>

// What the optimizer's kernels take and give, on any device.
namespace mezzo::kernels {

struct Magnitude {
  float max_abs = 0;          // Unspecified if an element is NaN.
  double sum_of_squares = 0;  // Finite if and only if every element is.
};

// With g = grad * grad_factor:
//   mean     += (1 - beta1) * (g - mean)
//   variance  = beta2 * variance + (1 - beta2) * g * g
//   weight    = weight * decay - step_size * mean / (sqrt(variance) * variance_correction + eps)
struct AdamWTensor {
  std::span<float> weight;
  const float* grad;
  float* mean;
  float* variance;
  float decay;                // 1 - lr * weight_decay
  float step_size;            // lr / (1 - beta1^step)
  float variance_correction;  // 1 / sqrt(1 - beta2^step)
};

// In double, since 1 - beta loses four digits if beta is rounded first.
struct AdamWConstants {
  double beta1;
  double beta2;
  double eps;
};

// A stack of matrices, none empty. With g = grad * grad_factor, for each of them:
//   row_moment    = beta2 * row_moment    + (1 - beta2) * (mean of g^2 along each row    + eps)
//   column_moment = beta2 * column_moment + (1 - beta2) * (mean of g^2 along each column + eps)
//   u             = g / sqrt(row_moment * column_moment / mean(row_moment))
// and over the whole stack:
//   weight        = weight * decay - step_size * u / max(1, rms(u))
// A vector is a matrix of one row, for which this is the unfactored rule.
struct AdafactorTensor {
  int64_t matrices;
  int64_t rows;
  int64_t cols;
  float* weight;          // [matrices, rows, cols]
  const float* grad;      // [matrices, rows, cols]
  double* row_moment;     // [matrices, rows]
  double* column_moment;  // [matrices, cols]
  double beta2;
  double decay;  // 1 - lr * weight_decay
};

struct AdafactorConstants {
  double grad_factor;
  double step_size;
  double eps;
};

}  // namespace mezzo::kernels

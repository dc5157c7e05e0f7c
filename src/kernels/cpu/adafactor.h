#pragma once

#include <cstdint>
#include <span>

namespace mezzo::kernels {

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

// Computes in double, which holds the square of any float. The result does not depend on the number
// of threads.
void adafactor(std::span<const AdafactorTensor> tensors, const AdafactorConstants& constants);

}  // namespace mezzo::kernels

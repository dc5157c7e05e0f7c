#pragma once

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

}  // namespace mezzo::kernels

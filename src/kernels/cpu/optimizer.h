#pragma once

#include <span>
#include <vector>

// The passes of an optimizer step. Each takes every tensor of a model in one parallel region, and
// its result does not depend on the number of threads.
namespace mezzo::kernels {

struct Magnitude {
  float max_abs = 0;          // Unspecified if an element is NaN.
  double sum_of_squares = 0;  // Finite if and only if every element is.
};

std::vector<Magnitude> magnitudes(std::span<const std::span<float>> tensors);

void rescale(std::span<const std::span<float>> tensors, float factor);

// weight = weight * decay - step_size * grad * grad_factor
struct SgdTensor {
  std::span<float> weight;
  const float* grad;
  float decay;
};

void sgd(std::span<const SgdTensor> tensors, float grad_factor, float step_size);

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

void adamw(std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants);

}  // namespace mezzo::kernels

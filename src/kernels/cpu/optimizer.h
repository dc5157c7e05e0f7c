#pragma once

#include <span>
#include <vector>

#include "kernels/optimizer_tensors.h"

// The passes of an optimizer step. Each takes every tensor of a model in one parallel region, and
// its result does not depend on the number of threads.
namespace mezzo::kernels {

std::vector<Magnitude> magnitudes(std::span<const std::span<float>> tensors);

void rescale(std::span<const std::span<float>> tensors, float factor);

// weight = weight * decay - step_size * grad * grad_factor
struct SgdTensor {
  std::span<float> weight;
  const float* grad;
  float decay;
};

void sgd(std::span<const SgdTensor> tensors, float grad_factor, float step_size);

void adamw(std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants);

}  // namespace mezzo::kernels

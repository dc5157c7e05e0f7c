#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace mezzo::checks {

// Up to 8,192 elements, in fp32 on the CPU. Tensors of one size give the same positions.
at::Tensor sample_of(const at::Tensor& tensor);

// What is kept of the tensors that passed one place in a model.
struct Values {
  double largest = 0;               // Of them all. Infinite if one was not finite.
  std::vector<at::Tensor> samples;  // One for each tensor.
};

// Of the magnitudes that are finite and not zero, estimated from the samples; 0 if there is none.
double quantile(const Values& values, double share);

// The share of those that fp16 rounds to zero, once they are multiplied by `scale`.
double underflow_share(const Values& values, double scale = 1);

}  // namespace mezzo::checks

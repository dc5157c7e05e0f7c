#pragma once

#include "kernels/cuda/matmul.h"

// The calls to cuBLAS. They take `coefficients` in place of the product's scales and `accumulate`.
namespace mezzo::kernels::cuda {

// out = alpha a b + beta out
struct Coefficients {
  const float* alpha;
  const float* beta;
  bool on_device;
};

// Leaves out the bias.
void gemm(Queue& queue, const Product& product, const Coefficients& coefficients);

// Adds it in the product's epilogue. Does nothing and returns false if cuBLASLt has no such kernel.
bool try_gemm_with_bias(Queue& queue, const Product& product, const Coefficients& coefficients);

}  // namespace mezzo::kernels::cuda

#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

// Ops take floating tensors of any dtype and return fp32, or fp64 for fp64. Their products run in
// the format of the enclosing Autocast scope.
namespace mezzo::ops {

struct Affine {
  at::Tensor weight;  // [out, in]
  at::Tensor bias;    // [out], or undefined.
};

// x W^T + b for each of several layers, [..., in] to [..., out]. They share one rounded copy of x.
std::vector<at::Tensor> linear(const at::Tensor& x, const std::vector<Affine>& layers);

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo::ops {

// a b + bias, for tensors of any strides that the caller has checked. a is [..., m, k]. b is [k,
// n], or has the leading sizes of a. Only the first form may have a bias, [n].
//
// Unlike `linear` it leaves every gradient to autograd, where hooks such as DDP's see it, and it
// has second derivatives, which are computed in fp32.
at::Tensor matrix_product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias = {});

}  // namespace mezzo::ops

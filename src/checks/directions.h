#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/randn.h>

#include <cstdint>

#include "base/describe.h"
#include "base/fail.h"

namespace mezzo::checks {

// Normal numbers in the shape of `like`, in fp64, that depend on `seed` alone.
inline at::Tensor random_direction(const at::Tensor& like, uint64_t seed) {
  const at::Generator generator = at::detail::createCPUGenerator(seed);
  return at::randn(like.sizes(), generator, at::kDouble).to(like.device());
}

// A forward function's result as one number. A plain sum could hide errors that cancel, and is
// constant behind a softmax or a norm.
inline at::Tensor as_loss(const at::Tensor& result) {
  if (!result.defined() || !result.is_floating_point() || result.numel() == 0) {
    fail("the forward function must return floating-point values; got {}", describe(result));
  }
  if (result.numel() == 1) return result;
  return (result.to(at::kDouble) * random_direction(result, 0)).mean();
}

}  // namespace mezzo::checks

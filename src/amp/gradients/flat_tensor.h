#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <span>

#include "ops/accelerator.h"
#include "ops/backend.h"

namespace mezzo::amp {

// Whether the CPU kernels can take all these fp32 tensors as flat arrays.
template <class... Tensors>
bool are_flat(const Tensors&... tensors) {
  return ((ops::uses_cpu_kernels(tensors) && tensors.is_contiguous()) && ...);
}

// The same for a GPU's kernels, which take those on `device` in one launch.
template <class... Tensors>
bool are_flat_on(at::Device device, const at::Tensor& first, const Tensors&... others) {
  return ops::accelerator_for(first) != nullptr && first.device() == device &&
         first.is_contiguous() && (others.is_contiguous() && ...);
}

inline std::span<float> elements(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

// For a kernel to write to. Autograd and Autocast learn of a change from the tensor's version.
inline std::span<float> elements_to_modify(const at::Tensor& tensor) {
  tensor.unsafeGetTensorImpl()->bump_version();
  return elements(tensor);
}

}  // namespace mezzo::amp

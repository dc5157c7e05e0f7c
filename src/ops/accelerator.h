#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string>
#include <vector>

#include "kernels/optimizer_tensors.h"
#include "mezzo/core/device.h"
#include "ops/primitives.h"

namespace mezzo::ops {

// The back end for GPUs: the primitives, and the optimizer's passes. It waits for a device only
// around a kernel's first launch.
class Accelerator : public Primitives {
 public:
  // Empty on a machine without any.
  virtual const std::vector<Gpu>& gpus() const = 0;

  // The most that LibTorch's tensors have taken there at once, in bytes.
  virtual int64_t peak_memory(at::Device device) const = 0;

  // [tensors, 2], fp64: the fields of each one's Magnitude.
  virtual at::Tensor magnitudes(at::Device device,
                                std::span<const std::span<float>> tensors) const = 0;
  virtual void adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors,
                     float grad_factor, const kernels::AdamWConstants& constants) const = 0;
};

// Null in a build without CUDA.
const Accelerator* accelerator();

// The same if it takes `tensor`: that is on one of its GPUs, is not fp64, and the reference is not
// forced. Otherwise null.
const Accelerator* accelerator_for(const at::Tensor& tensor);

// Replaces the process's accelerator while it is alive.
class UseAccelerator {
 public:
  explicit UseAccelerator(const Accelerator& replacement);
  UseAccelerator(const UseAccelerator&) = delete;
  UseAccelerator& operator=(const UseAccelerator&) = delete;
  ~UseAccelerator();

 private:
  const Accelerator* outer_;
};

}  // namespace mezzo::ops

#include "ops/cuda/kernel_backend.h"

#include <ATen/ops/empty.h>

#include <memory>
#include <utility>

#include "kernels/cuda/optimizer.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {

at::Tensor KernelBackend::magnitudes(at::Device device,
                                     std::span<const std::span<float>> tensors) const {
  at::Tensor out =
      at::empty({std::ssize(tensors), 2}, at::TensorOptions(device).dtype(at::kDouble));
  TorchQueue queue(context_, device);
  gpu::magnitudes(queue, tensors, out.data_ptr<double>());
  return out;
}

void KernelBackend::adamw(at::Device device, std::span<const kernels::AdamWTensor> tensors,
                          float grad_factor, const kernels::AdamWConstants& constants) const {
  TorchQueue queue(context_, device);
  gpu::adamw(queue, tensors, grad_factor, constants);
}

void KernelBackend::adafactor(at::Device device, std::span<const kernels::AdafactorTensor> tensors,
                              const kernels::AdafactorConstants& constants) const {
  TorchQueue queue(context_, device);
  gpu::adafactor(queue, tensors, constants);
}

std::unique_ptr<Accelerator> make_accelerator(Platform platform) {
  return std::make_unique<KernelBackend>(std::move(platform));
}

}  // namespace mezzo::ops::cuda

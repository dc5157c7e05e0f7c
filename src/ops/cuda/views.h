#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/DeviceGuard.h>

#include <vector>

#include "core/scaled.h"
#include "kernels/cuda/queue.h"
#include "mezzo/core/device.h"
#include "ops/cuda/platform.h"
#include "ops/pointers.h"

// Tensors as the kernels take them. An undefined one becomes null.
namespace mezzo::ops::cuda {

namespace gpu = kernels::cuda;

// LibTorch's current stream on a device. Its allocator hands freed memory only to later work on the
// same stream, so scratch may be freed as soon as the launches are made.
class TorchQueue final : public gpu::Queue {
 public:
  TorchQueue(const Platform& platform, at::Device device)
      : platform_(platform), device_(device), guard_(device) {}

  CUstream_st* stream() const override { return platform_.stream(); }
  cublasContext* blas() const override { return platform_.blas(); }

  void* scratch(size_t bytes) override {
    const at::TensorOptions options = at::TensorOptions(device_).dtype(at::kByte);
    return held_.emplace_back(at::empty({static_cast<int64_t>(bytes)}, options)).data_ptr();
  }

  const void* upload_bytes(std::span<const std::byte> host) override {
    const at::Tensor view =
        at::from_blob(const_cast<std::byte*>(host.data()), {std::ssize(host)}, at::kByte);
    return held_.emplace_back(to_device(view, device_)).const_data_ptr();
  }

 private:
  const Platform& platform_;
  at::Device device_;
  c10::DeviceGuard guard_;
  std::vector<at::Tensor> held_;
};

inline gpu::Source source(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.const_data_ptr(), kernel_dtype(x.data.scalar_type()), read(x.scale)};
}

inline gpu::Target target(const Scaled& x) {
  if (!x.data.defined()) return {};
  return {x.data.mutable_data_ptr(), kernel_dtype(x.data.scalar_type()), write(x.scale)};
}

inline at::Tensor floats_like(const at::Tensor& x) {
  return x.new_empty(x.sizes(), at::kFloat);
}

}  // namespace mezzo::ops::cuda

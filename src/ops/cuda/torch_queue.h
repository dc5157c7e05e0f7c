#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>

#include <array>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/cuda/queue.h"
#include "mezzo/core/packing.h"
#include "ops/cuda/platform.h"

namespace mezzo::ops::cuda {

// A platform, and the small tensors that spare launches on it. Each stream has its own, since only
// its own later work is sure to find them written.
struct Context {
  struct Offsets {
    std::vector<int64_t> on_host;
    at::Tensor on_device;
  };

  struct OfStream {
    at::Tensor zeros;  // Handed out from the front, each part once.
    int64_t used_zeros = 0;
    at::Tensor zero_and_one;
    std::array<Offsets, 2> offsets;  // The last that were asked for, newest first.
  };

  Platform platform;
  mutable std::mutex mutex{};
  mutable std::map<std::pair<c10::DeviceIndex, CUstream_st*>, OfStream> streams{};
};

// LibTorch's current stream on a device. Its allocator hands freed memory only to later work on the
// same stream, so scratch may be freed as soon as the launches are made.
class TorchQueue final : public kernels::cuda::Queue {
 public:
  TorchQueue(const Context& context, at::Device device)
      : context_(context), device_(device), guard_(device) {}

  CUstream_st* stream() const override { return context_.platform.stream(); }
  cublasContext* blas() const override { return context_.platform.blas(); }
  void* scratch(size_t bytes) override;
  float* zeros(int64_t count) override;
  const void* upload_bytes(std::span<const std::byte> host) override;
  const float* zero_and_one() override;

  const Gpu& card() const { return context_.platform.gpus.at(device_.index()); }

  at::Tensor empty(at::IntArrayRef sizes, at::ScalarType dtype = at::kFloat) const;

  // fp32, [count]. It is part of a block that was zeroed in one launch.
  at::Tensor zeroed(int64_t count) const;

  // int32, [sequences + 1]. It lasts as scratch does, and a batch's layers share one upload.
  at::Tensor offsets_of(const Packing& packing);

 private:
  // The context must be locked.
  Context::OfStream& of_stream() const { return context_.streams[{device_.index(), stream()}]; }

  const Context& context_;
  at::Device device_;
  c10::DeviceGuard guard_;
  std::vector<at::Tensor> held_;
};

// Elements of a buffer as a tensor that is no view, so that it has a version of its own.
at::Tensor part_of(const at::Tensor& buffer, int64_t first, at::IntArrayRef sizes);

}  // namespace mezzo::ops::cuda

#include "ops/cuda/torch_queue.h"

#include <ATen/ceil_div.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "mezzo/core/device.h"

namespace mezzo::ops::cuda {

void* TorchQueue::scratch(size_t bytes) {
  return held_.emplace_back(empty({static_cast<int64_t>(bytes)}, at::kByte)).data_ptr();
}

float* TorchQueue::zeros(int64_t count) {
  return held_.emplace_back(zeroed(count)).data_ptr<float>();
}

const void* TorchQueue::upload_bytes(std::span<const std::byte> host) {
  const at::Tensor view =
      at::from_blob(const_cast<std::byte*>(host.data()), {std::ssize(host)}, at::kByte);
  return held_.emplace_back(to_device(view, device_)).const_data_ptr();
}

const float* TorchQueue::zero_and_one() {
  const std::scoped_lock lock(context_.mutex);
  at::Tensor& constants = of_stream().zero_and_one;
  if (!constants.defined()) constants = to_device(at::tensor({0.0F, 1.0F}, at::kFloat), device_);
  return constants.const_data_ptr<float>();
}

at::Tensor TorchQueue::empty(at::IntArrayRef sizes, at::ScalarType dtype) const {
  return at::empty(sizes, at::TensorOptions(device_).dtype(dtype));
}

at::Tensor TorchQueue::zeroed(int64_t count) const {
  constexpr int64_t kBlock = int64_t{1} << 20U;
  constexpr int64_t kAlignment = 4;  // 16 bytes.
  if (count > kBlock / 4) return empty({count}).zero_();
  const std::scoped_lock lock(context_.mutex);
  Context::OfStream& own = of_stream();
  if (!own.zeros.defined() || own.used_zeros + count > kBlock) {
    own.zeros = empty({kBlock}).zero_();
    own.used_zeros = 0;
  }
  const int64_t first = own.used_zeros;
  own.used_zeros += at::round_up(count, kAlignment);
  return part_of(own.zeros, first, {count});
}

at::Tensor TorchQueue::offsets_of(const Packing& packing) {
  const std::span<const int64_t> wanted = packing.offsets();
  const std::scoped_lock lock(context_.mutex);
  auto& [newest, older] = of_stream().offsets;
  if (!std::ranges::equal(newest.on_host, wanted)) std::swap(newest, older);
  if (!std::ranges::equal(newest.on_host, wanted)) {
    const std::vector<int32_t> offsets(wanted.begin(), wanted.end());
    newest = {{wanted.begin(), wanted.end()}, to_device(at::tensor(offsets, at::kInt), device_)};
  }
  return held_.emplace_back(newest.on_device);
}

at::Tensor part_of(const at::Tensor& buffer, int64_t first, at::IntArrayRef sizes) {
  at::Tensor part = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(buffer.storage()),
                                                             buffer.key_set(), buffer.dtype());
  part.unsafeGetTensorImpl()->set_storage_offset(buffer.storage_offset() + first);
  part.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return part;
}

}  // namespace mezzo::ops::cuda

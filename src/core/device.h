#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mul.h>

namespace mezzo {

// x on `device`. Unlike Tensor::to, a copy from the host does not wait for a GPU's earlier work.
inline at::Tensor to_device(const at::Tensor& x, at::Device device) {
  if (!x.is_cpu() || device.is_cpu()) return x.to(device);
  // LibTorch reuses pinned memory only once the copy from it is done.
  const at::Tensor staged =
      at::empty(x.sizes(), x.options().pinned_memory(device.is_cuda())).copy_(x);
  return staged.to(device, x.scalar_type(), /*non_blocking=*/true);
}

// x * factor, in x's type. On a GPU, `*` would first round a 0-dim factor to that, perhaps to 0.
inline at::Tensor times(const at::Tensor& x, const at::Tensor& factor) {
  if (x.is_cpu()) return x * factor;
  at::Tensor out = x.new_empty(x.sizes());
  return at::mul_out(out, x, factor.view({1}));
}

}  // namespace mezzo

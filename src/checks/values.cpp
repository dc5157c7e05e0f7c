#include "checks/values.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cstdint>

#include "mezzo/core/device.h"

namespace mezzo::checks {
namespace {

at::Tensor magnitudes(const Values& values) {
  if (values.samples.empty()) return at::empty({0}, at::kDouble);
  const at::Tensor all = at::cat(values.samples).abs().to(at::kDouble);
  return all.masked_select(all.isfinite() & all.ne(0));
}

}  // namespace

at::Tensor sample_of(const at::Tensor& tensor) {
  constexpr int64_t kSize = 8192;
  // Multiples of a large prime repeat no position, and keep to no row or column.
  constexpr int64_t kStride = 2654435761;
  const int64_t size = tensor.numel();
  if (size == 0 || tensor.layout() != at::kStrided) return at::empty({0}, at::kFloat);
  const at::Tensor positions = (at::arange(std::min(size, kSize)) * kStride).remainder(size);
  return tensor.detach()
      .reshape({size})
      .index_select(0, to_device(positions, tensor.device()))
      .to(at::kCPU, at::kFloat);
}

double quantile(const Values& values, double share) {
  const at::Tensor all = magnitudes(values);
  if (all.numel() == 0) return 0;
  const auto rank = static_cast<int64_t>(share * static_cast<double>(all.numel() - 1));
  return std::get<0>(all.kthvalue(rank + 1)).item<double>();
}

double underflow_share(const Values& values, double scale) {
  constexpr double kRoundsToZero = 0x1p-25;  // Half of the smallest subnormal.
  const at::Tensor all = magnitudes(values);
  return all.numel() == 0 ? 0 : all.le(kRoundsToZero / scale).to(at::kDouble).mean().item<double>();
}

}  // namespace mezzo::checks

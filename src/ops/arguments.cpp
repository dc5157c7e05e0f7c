#include "ops/arguments.h"

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/accumulate.h>

#include <mutex>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "core/compute_scope.h"
#include "ops/primitives.h"
#include "ops/recomputation.h"

namespace mezzo::ops {

at::Tensor as_rows(std::string_view what, const at::Tensor& x, int64_t width) {
  if (!x.defined() || !x.is_floating_point() || x.dim() == 0 || x.size(-1) != width) {
    fail("{} must be a floating-point tensor of shape [..., {}]; got {}", what, width, describe(x));
  }
  at::Tensor wide = x.to(wide_type(x.scalar_type())).contiguous();
  if (x.dim() == 2) return wide;
  return wide.view({c10::multiply_integers(x.sizes().slice(0, x.dim() - 1)), width});
}

at::Tensor with_leading_sizes(const at::Tensor& rows, const at::Tensor& like) {
  if (like.dim() == 2) return rows;
  std::vector<int64_t> sizes = like.sizes().vec();
  sizes.back() = rows.size(1);
  return rows.view(sizes);
}

at::Tensor conform(std::string_view what, const at::Tensor& x, at::IntArrayRef sizes,
                   const at::Tensor& like) {
  if (!x.defined()) return x;
  if (!x.is_floating_point() || x.sizes() != sizes) {
    fail("{} must be a floating-point tensor of shape {}; got {}", what, describe(sizes),
         describe(x));
  }
  if (x.device() != like.device()) {
    fail("{} is on {} but the input is on {}; move one of them", what, x.device().str(),
         like.device().str());
  }
  return x.to(like.scalar_type()).contiguous();
}

bool is_part_of_parameter(const at::Tensor& x) {
  const at::TensorBase& whole = x.is_view() ? x._base() : x;
  return whole.requires_grad() && whole.is_leaf();
}

Scaled shared_operand(const at::Tensor& master, Format format) {
  const auto convert = [&] { return primitives_for(master).quantize(master, format, {}); };
  return format.is_narrow() ? compute_copy(master, convert) : convert();
}

kernels::DropoutMask draw_dropout_mask(double rate) {
  if (!(rate >= 0) || rate >= 1)
    fail("a dropout rate must be at least 0 and below 1; got {}", rate);
  return repeatable_mask([rate]() -> kernels::DropoutMask {
    if (rate == 0) return {};
    at::Generator generator = at::detail::getDefaultCPUGenerator();
    const std::scoped_lock lock(generator.mutex());
    return {rate, generator.get<at::CPUGeneratorImpl>()->random64()};
  });
}

}  // namespace mezzo::ops

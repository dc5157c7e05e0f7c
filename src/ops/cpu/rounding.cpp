#include "ops/cpu/rounding.h"

#include <ATen/EmptyTensor.h>

#include <algorithm>
#include <cstdint>
#include <unordered_map>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/survey.h"
#include "kernels/lost_rows.h"
#include "ops/arguments.h"
#include "ops/cpu/views.h"

namespace mezzo::ops::cpu {
namespace {

// A step hardly ever changes a weight's scale. So a weight is rounded in one pass, by the bound
// that it had last, and again if that pass finds another scale. A wrong guess costs only time.
float& last_bound(const at::Tensor& weight) {
  constexpr size_t kMostWeights = 1U << 14U;  // Nothing else forgets those that are gone.
  thread_local std::unordered_map<const void*, float> bounds;
  if (bounds.size() > kMostWeights) bounds.clear();
  return bounds[weight.const_data_ptr()];
}

kernels::Extent narrow_into(const Scaled& rounded, const at::Tensor& x,
                            const at::Tensor& column_sums) {
  if (x.numel() == 0 && !column_sums.defined()) return {};
  const int64_t cols = x.size(-1);
  return kernels::narrow(read(x), x.numel() / std::max<int64_t>(cols, 1), cols, target(rounded),
                         write(column_sums));
}

Scaled round_weight(const at::Tensor& weight, Format format, const at::Tensor& column_sums) {
  float& bound = last_bound(weight);
  Scaled rounded = allocate_operand(weight.sizes(), format, bound);
  bound = narrow_into(rounded, weight, column_sums).largest;
  if (const float scale = kernels::range_scale(bound); scale != scale_of(rounded)) {
    *write(rounded.scale) = scale;
    narrow_into(rounded, weight, column_sums);
  }
  return rounded;
}

}  // namespace

Scaled allocate(at::IntArrayRef sizes, Format format, float bound) {
  Scaled room{pooled_empty(sizes, format.dtype), {}, format.as_integers};
  if (format.range_scaled) {
    room.scale = at::detail::empty_cpu({}, at::kFloat);
    *write(room.scale) = kernels::range_scale(bound);
  }
  return room;
}

Scaled allocate_operand(at::IntArrayRef sizes, Format format, float bound) {
  Scaled room = allocate(sizes, format, bound);
  // The strides of a single row or column do not tell whether it has been transposed.
  if (format.as_integers && sizes.size() == 2 && std::min(sizes[0], sizes[1]) > 1) {
    room.survey = pooled_empty({kernels::survey_words(sizes[0], sizes[1])}, at::kShort);
  }
  return room;
}

float bound_of(const Sums& x, Format format) {
  if (!format.range_scaled) return 0;
  return x.largest ? *x.largest : kernels::abs_max(read(x.values), x.values.numel());
}

Scaled round_to_format(const at::Tensor& x, Format format, const at::Tensor& column_sums) {
  if (!format.is_narrow()) {
    if (column_sums.defined()) narrow_into({}, x, column_sums);
    return {x.detach()};
  }
  if (format.range_scaled && is_part_of_parameter(x)) return round_weight(x, format, column_sums);
  Scaled rounded = allocate_operand(x.sizes(), format, bound_of({x}, format));
  narrow_into(rounded, x, column_sums);
  return rounded;
}

Scaled round_rows_to_format(const at::Tensor& x, Format format) {
  if (!format.range_scaled) return round_to_format(x, format, {});
  Scaled rounded = allocate_operand(x.sizes(), format, bound_of({x}, format));
  if (!narrow_into(rounded, x, {}).may_lose_a_row) return rounded;
  const float* values = read(x);
  auto* bits = static_cast<uint16_t*>(rounded.data.mutable_data_ptr());
  const int64_t cols = x.size(1);
  for (int64_t start = 0, end = x.numel(); start < end; start += cols) {
    // The survey would not show the mark.
    if (kernels::mark_if_lost(values + start, bits + start, cols)) rounded.survey.reset();
  }
  return rounded;
}

}  // namespace mezzo::ops::cpu

#pragma once

#include <ATen/core/Tensor.h>

#include "core/scaled.h"
#include "ops/primitives.h"

// Chooses scales, and rounds with them.
namespace mezzo::ops::cpu {

// Room for values of up to `bound`.
Scaled allocate(at::IntArrayRef sizes, Format format, float bound);

// The same for a product's operand, with room for a survey if that has a use for one.
Scaled allocate_operand(at::IntArrayRef sizes, Format format, float bound);

// x's largest magnitude, which is only looked for if the format has a use for it.
float bound_of(const Sums& x, Format format);

// As Primitives::quantize and Primitives::quantize_rows.
Scaled round_to_format(const at::Tensor& x, Format format, const at::Tensor& column_sums);
Scaled round_rows_to_format(const at::Tensor& x, Format format);

}  // namespace mezzo::ops::cpu

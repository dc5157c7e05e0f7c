#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include "core/scaled.h"
#include "kernels/dropout_mask.h"

// Checks and conversions that the ops share. `what` names the argument in errors, such as
// "linear: input".
namespace mezzo::ops {

// A floating `[..., width]` tensor as contiguous `[rows, width]`, in fp32 unless it is fp64.
at::Tensor as_rows(std::string_view what, const at::Tensor& x, int64_t width);

// Undoes as_rows on a result: `[rows, n]` to `like`'s leading sizes and n.
at::Tensor with_leading_sizes(const at::Tensor& rows, const at::Tensor& like);

// A floating tensor of these sizes, made contiguous and of `like`'s dtype. It must be on `like`'s
// device. An undefined tensor stays so.
at::Tensor conform(std::string_view what, const at::Tensor& x, at::IntArrayRef sizes,
                   const at::Tensor& like);

// Whether it is a trained parameter, or a view of one.
bool is_part_of_parameter(const at::Tensor& x);

// A weight or bias in the format, converted once per Autocast scope.
Scaled shared_operand(const at::Tensor& master, Format format);

// A fresh mask, seeded by LibTorch's CPU generator. A rate of 0 draws nothing.
kernels::DropoutMask draw_dropout_mask(double rate);

}  // namespace mezzo::ops

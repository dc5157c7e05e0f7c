#pragma once

#include "ops/attention_operands.h"

// Primitives::attention and its backward pass.
namespace mezzo::ops::reference {

at::Tensor attend(const AttentionOperands& operands, const AttentionLayout& layout, Format format);

AttentionGradients attend_backward(const Scaled& grad, const AttentionOperands& operands,
                                   const AttentionLayout& layout, Format format,
                                   bool bias_gradient);

}  // namespace mezzo::ops::reference

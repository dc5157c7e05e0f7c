#pragma once

#include "ops/attention_operands.h"

// LibTorch's FlashAttention, which is faster than Mezzo's kernel but takes its scale from the host
// and has no bias. It draws dropout masks of its own from the mask's seed.
namespace mezzo::ops::cuda {

bool flash_takes(const AttentionOperands& operands, const AttentionLayout& layout);

at::Tensor flash_attention(const AttentionOperands& operands, const AttentionLayout& layout);
AttentionGradients flash_attention_backward(const Scaled& grad, const AttentionOperands& operands,
                                            const AttentionLayout& layout);

}  // namespace mezzo::ops::cuda

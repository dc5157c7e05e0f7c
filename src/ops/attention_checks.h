#pragma once

#include "ops/attention.h"

// Attention's arguments, checked and converted. What is undefined stays so.
namespace mezzo::ops {

// Its dropout has a rate, but no seed yet.
AttentionLayout checked_layout(int64_t width, const Packing& queries, const Packing& keys,
                               const AttentionSettings& settings);

at::Tensor checked_keep(const at::Tensor& keep, const AttentionLayout& layout,
                        const at::Tensor& like);
at::Tensor checked_bias(const at::Tensor& bias, const AttentionLayout& layout,
                        const at::Tensor& like);
RelativeTerms checked_terms(const RelativeTerms& terms, const AttentionLayout& layout,
                            const at::Tensor& q);

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo::ops {

// Rotary positions on x, [tokens, heads * head_dim]. `turns` is [tokens, head_dim]: the cosines of
// each token's angles, then their sines. It gets no gradient.
at::Tensor rotate(const at::Tensor& x, const at::Tensor& turns);

}  // namespace mezzo::ops

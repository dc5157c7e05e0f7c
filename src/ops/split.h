#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace mezzo::ops {

// `x.chunk(parts, -1)` as contiguous tensors in pooled memory. The copies that LibTorch would make
// of its views, and of their gradients, leave holes in malloc's heap that grow with every layer.
std::vector<at::Tensor> split_columns(const at::Tensor& x, int64_t parts);

}  // namespace mezzo::ops

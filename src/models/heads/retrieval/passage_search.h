#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo {

// Throws InputError unless both are [rows, width], of one width, and fp32 or fp64 alike.
void check_embeddings(const at::Tensor& queries, const at::Tensor& passages);

}  // namespace mezzo

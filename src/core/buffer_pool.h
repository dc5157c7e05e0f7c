#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>

namespace mezzo {

// Like at::empty, but large CPU tensors reuse freed blocks. malloc would map each one afresh, and
// a step would fault in every page of its activations and gradients again.
at::Tensor pooled_empty(at::IntArrayRef sizes, const at::TensorOptions& options);

// Bytes that the pool holds, in use or not. At most 1.25 times the most that were ever in use.
size_t pooled_bytes();

// Returns the blocks that are not in use to the system.
void release_pooled_buffers();

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>

namespace mezzo {

// Like at::empty, but large CPU tensors reuse freed pages. malloc would map each one afresh, and
// a step would fault in every page of its activations and gradients again.
at::Tensor pooled_empty(at::IntArrayRef sizes, const at::TensorOptions& options);

// The bytes of those that are alive.
size_t pooled_bytes();

// Returns the pages that are not in use to the system.
void release_pooled_buffers();

}  // namespace mezzo

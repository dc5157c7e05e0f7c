#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <initializer_list>

#include "core/compute_scope.h"

// Which stock operations a scope takes.
namespace mezzo::ops::stock {

Surroundings surroundings();

// The innermost scope, unless something inside it governs this call:
// - a backward pass, whose types were settled by its forward pass;
// - PyTorch's autocast, on or off, which is how a model's author keeps a part in fp32;
// - a Python Function, whose backward pass may run it again, with no scope.
const ComputeScope* governing_scope();

// Whether Mezzo's ops are to take an operation on these tensors. Undefined ones do not count.
bool is_served(std::initializer_list<std::reference_wrapper<const at::Tensor>> operands);

}  // namespace mezzo::ops::stock

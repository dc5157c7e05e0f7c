#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

#include "core/scaled.h"
#include "mezzo/core/precision.h"

// What the ops see of the innermost Autocast scope on this thread.
namespace mezzo {

// The scope's format, or fp32 outside any.
Format scope_format();

// The same, except that an fp64 input is always computed in fp64.
Format compute_format(const at::Tensor& input);

// For opening a scope like an earlier one.
Precision precision_of(Format format);

// The result of `convert`, which is called once per scope unless `master` changes.
Scaled compute_copy(const at::Tensor& master, const std::function<Scaled()>& convert);

// While the result lives, the copy of this frozen weight serves every scope of its format.
std::shared_ptr<void> keep_compute_copy(const at::Tensor& master);

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/loss.h"
#include "ops/linear.h"

// Labels are int64, [rows]. Losses are fp32 whatever the inputs' dtype.
namespace mezzo::ops {

inline constexpr int64_t kIgnoredLabel = -100;

// Of logits, [rows, classes].
Loss cross_entropy(const at::Tensor& logits, const at::Tensor& labels);

// The same of the logits that `layer` makes of x, [rows, in], for a layer as wide as a vocabulary.
// Logits exist a few rows at a time, and only for rows with a label. What is saved for backward is
// their gradient, in the format.
Loss linear_cross_entropy(const at::Tensor& x, const Affine& layer, const at::Tensor& labels);

}  // namespace mezzo::ops

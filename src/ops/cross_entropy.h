#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/loss.h"

namespace mezzo::ops {

inline constexpr int64_t kIgnoredLabel = -100;

// Of logits, [rows, classes], against int64 labels, [rows]; in fp32 whatever the logits' dtype.
Loss cross_entropy(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace mezzo::ops

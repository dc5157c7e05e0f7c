#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"

namespace MEZZO_PUBLIC mezzo {

/// A row with this label adds nothing to a loss or its count.
inline constexpr int64_t kIgnoredLabel = -100;

/// A row's loss is multiplied by its label's weight. A loss's count is still that of its rows, so
/// that micro-batches add up; weights whose mean over the training labels is 1 keep its size.
struct CrossEntropyOptions {
  double label_smoothing = 0;  ///< This share of each label is spread over all classes.
  at::Tensor class_weights{};  ///< `[classes]`, or undefined for ones.
};

/// Of `[rows, classes]` logits against `[rows]` int64 labels, in fp32 whatever the logits' dtype.
/// Throws InputError for another shape, a label that is no class, or an option out of range.
Loss cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                   const CrossEntropyOptions& options = {});

/// The same of `linear(x, weight, bias)`, for a layer as wide as a vocabulary. The logits exist a
/// few rows at a time, and only for rows with a label. `bias` may be undefined.
Loss linear_cross_entropy(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& labels);

}  // namespace MEZZO_PUBLIC mezzo

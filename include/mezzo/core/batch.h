#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "mezzo/core/encoding.h"
#include "mezzo/core/packing.h"

namespace mezzo {

/// Packed sequences and their labels.
struct Batch {
  at::Tensor input_ids;       ///< `[tokens]`, int64.
  at::Tensor token_type_ids;  ///< `[tokens]`, int64; undefined means all zeros.
  Packing packing;
  at::Tensor labels;  ///< What the model's `loss` asks for; undefined for prediction.

  static Batch pack(std::span<const Encoding> sequences, at::Tensor labels = {});

  /// From `[sequences, length]` tensors. Keeps the tokens where `attention_mask` is not zero.
  static Batch from_padded(const at::Tensor& input_ids, const at::Tensor& attention_mask,
                           const at::Tensor& token_type_ids = {}, at::Tensor labels = {});
};

}  // namespace mezzo

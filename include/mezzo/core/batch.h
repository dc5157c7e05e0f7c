#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "mezzo/core/encoding.h"
#include "mezzo/core/export.h"
#include "mezzo/core/packing.h"

namespace MEZZO_PUBLIC mezzo {

/// Sequences end to end, without padding, and their labels. It may stay on the CPU when the model
/// is on a GPU.
///
/// A model throws InputError for a batch with no sequence, with one longer than the model takes,
/// with tensors that do not match `packing`, or with an id that the model has no embedding for.
struct Batch {
  at::Tensor input_ids;       ///< `[tokens]`, int64.
  at::Tensor token_type_ids;  ///< `[tokens]`, int64; undefined means all zeros.
  Packing packing;
  at::Tensor labels;  ///< What the model's `loss` asks for; undefined for prediction.

  /// Throws InputError if a sequence is empty, or has type ids of another length than its ids.
  static Batch pack(std::span<const Encoding> sequences, at::Tensor labels = {});

  /// From `[sequences, length]` tensors, integers but for the mask, which may have any dtype. Keeps
  /// the tokens where `attention_mask` is not zero. `labels` is taken as it is, so labels of tokens
  /// must already be without padding. Throws InputError if the shapes differ, if the mask has a
  /// negative value, or if it leaves a sequence empty.
  static Batch from_padded(const at::Tensor& input_ids, const at::Tensor& attention_mask,
                           const at::Tensor& token_type_ids = {}, at::Tensor labels = {});

  /// `count` sequences from `first` on, without labels. Throws InputError unless it has them.
  Batch sequences(int64_t first, int64_t count) const;
};

}  // namespace MEZZO_PUBLIC mezzo

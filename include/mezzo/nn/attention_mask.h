#pragma once

#include <ATen/core/Tensor.h>
#include "mezzo/core/export.h"
#include "mezzo/core/relative_terms.h"

namespace MEZZO_PUBLIC mezzo {

/// Which keys each query may see, and what is added to its scores. Packed sequences need none to
/// keep apart. Make it once and pass it to every layer: it is converted to the compute dtype once.
///
/// Tensors may have any dtype. They are `[sequences, keys]`, or `[sequences, heads, queries, keys]`
/// where any of the first three sizes may be 1. Positions count from the start of each sequence,
/// and those past its end are not read. A query with no key left gets zeros. Any other number
/// of axes is an InputError.
class AttentionMask {
 public:
  /// Masks nothing.
  AttentionMask() = default;

  /// 1 or true marks a key to attend to, as in Transformers' `attention_mask`. Values other than
  /// 0 and 1 are an InputError.
  static AttentionMask keep(const at::Tensor& mask);

  /// 1 or true marks a key to leave out, as in PyTorch's `key_padding_mask`. Throws as `keep` does.
  static AttentionMask ignore(const at::Tensor& mask);

  /// Values of -1e4 and below mask their key. The others are added to the scores, and receive their
  /// gradient. A bool or uint8 tensor is an InputError.
  static AttentionMask additive(const at::Tensor& mask);

  /// This mask together with `additive(bias)`. Throws InputError unless their shapes broadcast.
  AttentionMask with_bias(const at::Tensor& bias) const;

  /// This mask together with a bias by distance, such as T5's or ALiBi. `bias` is
  /// `[heads, 2 n - 1]` for sequences of up to `n` tokens, and its column `n - 1 + key - query` is
  /// added to a score. Fillers of -1e9 and below count as -1e4. Throws InputError for another shape
  /// or an integer type. A mask cannot have both kinds of bias, nor two of this one.
  AttentionMask with_distance_bias(const at::Tensor& bias) const;

  /// This mask together with `terms`, in place of any that it had. They take no window.
  AttentionMask with_relative_terms(RelativeTerms terms) const;

 private:
  friend struct MaskParts;

  at::Tensor keep_;
  at::Tensor bias_;
  RelativeTerms relative_;
};

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <span>

#include "mezzo/core/export.h"
#include "mezzo/core/packing.h"
#include "mezzo/nn/attention.h"

namespace MEZZO_PUBLIC mezzo {

/// Keys and values for generation, kept as attention reads them: rounded to the precision of the
/// enclosing scope, which must stay the same. They get no gradient.
class KeyValueCache {
 public:
  /// Holds no sequence.
  KeyValueCache();
  /// `k` and `v` are `[tokens, heads * head_dim]`. Throws InputError unless they fit `packing`.
  KeyValueCache(const at::Tensor& k, const at::Tensor& v, const Packing& packing);
  KeyValueCache(KeyValueCache&& other) noexcept;
  KeyValueCache& operator=(KeyValueCache&& other) noexcept;
  ~KeyValueCache();

  /// Adds a token to each sequence. `k` and `v` are `[sequences, heads * head_dim]`. Throws
  /// InputError unless the cache is empty, or has that many sequences, all of one length.
  void append(const at::Tensor& k, const at::Tensor& v);

  /// Makes sequence `i` the one that was `sequences[i]`, as a beam search does. Throws
  /// `std::out_of_range` if there is no such sequence.
  void select(std::span<const int64_t> sequences);

  const Packing& packing() const;

  /// `attention` of `q` on these keys and values.
  at::Tensor attend(const at::Tensor& q, const Packing& queries, const ScoreOptions& options,
                    const AttentionMask& mask = {}) const;

 private:
  struct MEZZO_PRIVATE Rounded;
  std::unique_ptr<Rounded> rounded_;
};

}  // namespace MEZZO_PUBLIC mezzo

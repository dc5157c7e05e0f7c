#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "core/scaled.h"
#include "mezzo/core/packing.h"
#include "ops/attention_operands.h"

namespace mezzo::ops {

struct AttentionSettings {
  int64_t heads = 1;
  double scale = 1;
  double dropout = 0;
  // Each undefined or [sequences or 1, heads or 1, queries or 1, keys], at least as long as the
  // longest sequence. `keep` is bool. The bias may instead be by distance, [heads, 2n - 1] for
  // lengths up to n, whose column is key - query + n - 1.
  at::Tensor keep;
  at::Tensor bias;
  // With either, the queries are the last positions of their sequence. A causal query sees no key
  // after its own, and no query sees one that is more than `window` positions away.
  bool causal = false;
  std::optional<int64_t> window;
  RelativeTerms relative;
};

// softmax(q k^T * scale + bias) v within each sequence and head. q is [query tokens, heads * d], as
// is the result; k and v are [key tokens, heads * d].
at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys,
                     const AttentionSettings& settings);

// Keys and values that are rounded already, as a cache holds them.
struct KeysAndValues {
  Scaled k;
  Scaled v;
  Packing packing;
};

// The same with those. They get no gradient.
at::Tensor attention(const at::Tensor& q, const Packing& queries, const KeysAndValues& rounded,
                     const AttentionSettings& settings);

}  // namespace mezzo::ops

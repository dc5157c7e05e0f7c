#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/packing.h"

namespace mezzo::ops {

struct AttentionSettings {
  int64_t heads = 1;
  double scale = 1;
  double dropout = 0;
  // Each undefined or [sequences or 1, heads or 1, queries or 1, keys], at least as long as the
  // longest sequence. `keep` is bool.
  at::Tensor keep;
  at::Tensor bias;
};

// softmax(q k^T * scale + bias) v within each sequence and head. q is [query tokens, heads * d], as
// is the result; k and v are [key tokens, heads * d].
at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys,
                     const AttentionSettings& settings);

}  // namespace mezzo::ops

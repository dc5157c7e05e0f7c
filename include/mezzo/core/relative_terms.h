#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// Query `i` and key `j` of a sequence meet row `origin + j - step * i` of the relative positions.
struct RelativeLayout {
  int64_t origin = 0;
  int64_t step = 1;   ///< 2 where the queries are pooled and the keys are not.
  int64_t first = 0;  ///< 0 or 1. Queries and keys before it get no relative terms.
};

/// Attention by relative position and segment, as in Transformer-XL and XLNet. For each head,
/// `queries[i] . positions[row] + type_scores[i][whether the types of i and j match]` is added to
/// `q k^T` before it is scaled. All three get their gradients.
struct RelativeTerms {
  at::Tensor queries;      ///< `[query tokens, heads * head_dim]`.
  at::Tensor positions;    ///< `[distances, heads * head_dim]`; undefined for no such terms.
  at::Tensor type_scores;  ///< `[query tokens, heads * 2]`.
  at::Tensor query_types;  ///< `[query tokens]`, integers. A negative type matches every type.
  at::Tensor key_types;    ///< `[key tokens]`.
  RelativeLayout layout;
};

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <cstdint>

#include "kernels/operand.h"

// The relative terms of the attention scores. Both depend on the query, so a table of them would be
// quadratic in the length; they are made a tile at a time instead.
namespace mezzo::kernels {

// For query i and key j of a sequence, from `first` on, and for each head:
//   queries[i] . positions[origin + j - step * i]  +  type_scores[i][whether their types match]
struct RelativeTerms {
  Operand queries;             // [query tokens, heads * head_dim]; null if there are no such terms.
  Operand positions;           // [distances, heads * head_dim]
  Operand type_scores;         // [query tokens, heads * 2]
  const int32_t* query_types;  // [query tokens]. A negative type matches every type.
  const int32_t* key_types;    // [key tokens]
  int64_t origin;
  int64_t step;
  int64_t first;
};

struct RelativeGradients {
  float* queries;
  float* positions;  // Added to.
  float* type_scores;
};

// Where a tile of scores, [queries, keys], lies.
struct TilePlace {
  int64_t head;
  int64_t head_dim;
  int64_t query;        // The first one's place in its sequence.
  int64_t query_token;  // And in the batch.
  int64_t queries;
  int64_t key_token;
  int64_t keys;
};

void add_relative_terms(const RelativeTerms& terms, const TilePlace& tile, float* scores);

// The gradient of the tile's scores is `grad * scale`.
void relative_terms_backward(const RelativeTerms& terms, const TilePlace& tile, const float* grad,
                             float scale, bool range_scaled, const RelativeGradients& grads);

}  // namespace mezzo::kernels

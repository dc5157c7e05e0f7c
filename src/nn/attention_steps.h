#pragma once

#include "mezzo/nn/attention.h"
#include "ops/attention.h"

// The halves of Attention::attend, for the models that add to the scores or cache keys between
// them.
namespace mezzo {

struct Projections {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
};

// An undefined input gives an undefined projection.
Projections project(const AttentionImpl& layer, const at::Tensor& query_input,
                    const at::Tensor& key_input, const at::Tensor& value_input);

// Its heads, scale and dropout, for ops::attention.
ops::AttentionSettings settings_of(const AttentionImpl& layer);

}  // namespace mezzo

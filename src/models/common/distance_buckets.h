#pragma once

#include <cstdint>

#include "mezzo/nn/attention_mask.h"
#include "mezzo/nn/embedding.h"

// A learnt bias of attention, by a key's distance from its query (Raffel et al., 2020).
namespace mezzo {

struct DistanceBuckets {
  int64_t count;
  int64_t max_distance;  // From here on, distances share a bucket.
  bool causal = false;   // All buckets are for keys before the query, not half of them.
};

// For sequences of up to `length` tokens. `table` is [buckets, heads].
AttentionMask bias_by_distance(const Embedding& table, int64_t length,
                               const DistanceBuckets& buckets);

}  // namespace mezzo

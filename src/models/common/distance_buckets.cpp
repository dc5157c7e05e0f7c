#include "models/common/distance_buckets.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include <cmath>

namespace mezzo {
namespace {

// Half of the buckets hold one distance each, and the rest grow geometrically up to `max_distance`.
// The arithmetic is fp32, as in Transformers, since distances such as 16 fall right on an edge.
at::Tensor buckets_of(const at::Tensor& distances, int64_t buckets, int64_t max_distance) {
  const int64_t exact = buckets / 2;
  const at::Tensor growth =
      (distances.clamp_min(exact).to(at::kFloat) / exact).log() /
      std::log(static_cast<double>(max_distance) / static_cast<double>(exact));
  const at::Tensor far = (growth * (buckets - exact)).to(at::kLong) + exact;
  return at::where(distances.lt(exact), distances, far.clamp_max(buckets - 1));
}

}  // namespace

AttentionMask bias_by_distance(const Embedding& table, int64_t length,
                               const DistanceBuckets& buckets) {
  const auto [count, max_distance, causal] = buckets;
  const at::Tensor ahead = at::arange(1 - length, length, at::kLong);
  const at::Tensor bucket =
      causal ? buckets_of(ahead.neg().clamp_min(0), count, max_distance)
             : buckets_of(ahead.abs(), count / 2, max_distance) + ahead.gt(0) * (count / 2);
  return AttentionMask().with_distance_bias(table->forward(bucket).t());
}

}  // namespace mezzo

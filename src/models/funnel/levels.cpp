#include "models/funnel/levels.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/pow.h>

#include <algorithm>
#include <vector>

#include "models/common/sequences.h"

namespace mezzo::funnel {

FunnelLevel pool_pairs(const FunnelLevel& level, const FunnelConfig& config) {
  // A token without a partner is paired with itself.
  std::vector<int64_t> firsts;
  std::vector<int64_t> seconds;
  std::vector<int64_t> lengths;
  const int64_t kept_apart = config.separate_cls ? 1 : 0;
  for (int64_t i = 0; i < level.packing.sequences(); ++i) {
    const int64_t start = level.packing.offsets()[i];
    const int64_t length = level.packing.length(i);
    // Dropping the last token makes up for <cls>, so that a power of two halves exactly.
    const bool drops_last = config.separate_cls && config.truncate_seq && length > 2;
    const int64_t end = start + length - (drops_last ? 1 : 0);
    lengths.push_back(0);
    for (int64_t token = start; token < end; token = seconds.back() + 1) {
      firsts.push_back(token);
      seconds.push_back(token < start + kept_apart ? token : std::min(token + 1, end - 1));
      ++lengths.back();
    }
  }
  const at::Tensor a = rows_at(level.x, firsts);
  const at::Tensor b = rows_at(level.x, seconds);
  return {config.max_pooling ? at::maximum(a, b) : (a + b) / 2, rows_at(level.types, firsts),
          Packing::from_lengths(lengths), 2 * level.spacing};
}

at::Tensor upsample(const FunnelLevel& level, const Packing& input, const FunnelConfig& config) {
  const int64_t kept_apart = config.separate_cls ? 1 : 0;
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < input.sequences(); ++i) {
    for (int64_t token = 0; token < input.length(i); ++token) {
      const int64_t row =
          token < kept_apart ? token : kept_apart + (token - kept_apart) / level.spacing;
      rows.push_back(row < level.packing.length(i) ? level.packing.offsets()[i] + row : kZeroRow);
    }
  }
  return rows_or_zeros_at(level.x, rows);
}

FunnelDistances distances_between(const FunnelLevel& queries, const FunnelLevel& keys,
                                  const FunnelConfig& config) {
  const int64_t step = queries.spacing / keys.spacing;
  const int64_t first = config.separate_cls ? 1 : 0;
  const int64_t origin = step * (queries.packing.max_length() - 1);
  // Token `first` is at the same place in every level, so query i is `step * (i - first)` keys past
  // it, and key j is `j - first`.
  const int64_t largest = origin - (step - 1) * first;
  const at::TensorOptions exact = keys.x.options().dtype(at::kDouble);
  const at::Tensor distances =
      (largest - at::arange(origin + keys.packing.max_length(), exact)) * keys.spacing;
  const int64_t half = config.d_model / 2;
  const at::Tensor angles = distances.outer(at::pow(1e4, -at::arange(half, exact) / half));
  return {at::cat({angles.sin(), angles.cos()}, 1).to(keys.x.options()), {origin, step, first}};
}

}  // namespace mezzo::funnel

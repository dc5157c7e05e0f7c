#include "ops/key_value_cache.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/compute_scope.h"
#include "core/times.h"
#include "kernels/operand.h"
#include "mezzo/core/device.h"
#include "ops/autograd.h"
#include "ops/primitives.h"

namespace mezzo::ops {
namespace {

// Zeros have a scale of 1, which would outweigh that of any small tokens beside them.
Scaled yielding_if_zero(const Scaled& x) {
  if (!x.scale.defined()) return x;
  return {x.data, at::where(x.data.any(), x.scale, std::ldexp(1.0, kernels::kMinScaleExponent))};
}

// [sequences * length, width] and [sequences, width] to [sequences * (length + 1), width]. Both
// move to the larger of their scales, as if they had been rounded together.
Scaled with_token(const Scaled& past, const Scaled& next) {
  const at::Tensor scale =
      past.scale.defined() ? at::maximum(past.scale, next.scale) : at::Tensor();
  const auto by_sequence = [&](const Scaled& x) {
    const at::Tensor data = scale.defined() ? times(x.data, x.scale / scale) : x.data;
    return data.unflatten(0, {next.data.size(0), -1});
  };
  return {at::cat({by_sequence(past), by_sequence(next)}, 1).flatten(0, 1), scale};
}

}  // namespace

KeysAndValues round_keys_and_values(const at::Tensor& k, const at::Tensor& v, Packing packing) {
  const Recording unrecorded({});
  const Primitives& backend = primitives_for(k);
  const Format format = compute_format(k);
  return {backend.quantize_for_attention(k, format), backend.quantize_for_attention(v, format),
          std::move(packing)};
}

void append_token(KeysAndValues& cache, const at::Tensor& k, const at::Tensor& v) {
  const Recording unrecorded({});
  KeysAndValues next =
      round_keys_and_values(k, v, Packing::uniform(k.size(0), cache.packing.max_length() + 1));
  next.k = yielding_if_zero(next.k);
  next.v = yielding_if_zero(next.v);
  if (cache.k.data.defined()) {
    next.k = with_token(cache.k, next.k);
    next.v = with_token(cache.v, next.v);
  }
  cache = std::move(next);
}

void select_sequences(KeysAndValues& cache, std::span<const int64_t> sequences) {
  std::vector<int64_t> lengths;
  std::vector<int64_t> rows;
  for (const int64_t sequence : sequences) {
    lengths.push_back(cache.packing.length(sequence));
    rows.resize(rows.size() + lengths.back());
    std::iota(rows.end() - lengths.back(), rows.end(), cache.packing.offsets()[sequence]);
  }
  const at::Tensor index = to_device(at::tensor(rows, at::kLong), cache.k.data.device());
  cache.k.data = cache.k.data.index_select(0, index);
  cache.v.data = cache.v.data.index_select(0, index);
  cache.packing = Packing::from_lengths(lengths);
}

}  // namespace mezzo::ops

#include "mezzo/nn/attention.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "mezzo/core/device.h"
#include "mezzo/nn/positions.h"
#include "nn/attention_settings.h"
#include "nn/linear_adapter.h"

namespace mezzo {
namespace {

// The queries' positions among the keys, under a causal mask or a window.
at::Tensor last_positions(const Packing& queries, const Packing& keys) {
  at::Tensor positions = positions_of(queries);
  for (int64_t i = 0; i < std::min(queries.sequences(), keys.sequences()); ++i) {
    positions.narrow(0, queries.offsets()[i], queries.length(i)) +=
        keys.length(i) - queries.length(i);
  }
  return positions;
}

// Gives the projections rotary positions.
void rotate(Projections& x, const AttentionOptions& options, const Packing& queries,
            const Packing& keys) {
  const auto rotary = [&](const at::Tensor& positions) {
    return Rotary(to_device(positions, x.q.device()), x.q.size(-1) / options.heads,
                  options.rotary_base.value_or(0));
  };
  const Rotary for_keys = rotary(positions_of(keys));
  x.k = for_keys(x.k);
  if (std::ranges::equal(queries.offsets(), keys.offsets())) {
    x.q = for_keys(x.q);
  } else {
    const bool are_last = options.causal || options.window;
    x.q = rotary(are_last ? last_positions(queries, keys) : positions_of(queries))(x.q);
  }
}

}  // namespace

at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                     const Packing& queries, const Packing& keys, const ScoreOptions& options,
                     const AttentionMask& mask) {
  if (!k.defined() || !v.defined()) {
    fail("attention: the keys and values must each be [tokens, heads * head_dim]");
  }
  return ops::attention(q, k, v, queries, keys, MaskParts::settings(q, options, mask));
}

AttentionImpl::AttentionImpl(AttentionOptions options) : options_(std::move(options)) {
  AttentionImpl::reset();
}

void AttentionImpl::reset() {
  const int64_t width = options_.width;
  if (width <= 0 || options_.heads <= 0 || options_.head_dim.value_or(1) <= 0) {
    fail("Attention: width, heads and head_dim must be positive");
  }
  if (!options_.head_dim && width % options_.heads != 0) {
    fail("Attention: a width of {} does not split into {} heads; set head_dim", width,
         options_.heads);
  }
  const int64_t head_dim = options_.head_dim.value_or(width / options_.heads);
  options_.head_dim = head_dim;
  options_.scale = options_.scale.value_or(1 / std::sqrt(static_cast<double>(head_dim)));
  const auto projection = [&](size_t i, int64_t in) {
    torch::nn::LinearOptions sizes(in, options_.heads * head_dim);
    return register_module(options_.names[i], Linear(sizes.bias(options_.bias[i])));
  };
  query = projection(0, width);
  key = projection(1, options_.key_width.value_or(width));
  value = projection(2, options_.value_width.value_or(width));
}

at::Tensor AttentionImpl::forward(const at::Tensor& input, const Packing& packing,
                                  const AttentionMask& mask) {
  return attend(input, packing, input, input, packing, mask);
}

// NOLINTNEXTLINE(readability-make-member-function-const): LibTorch's modules run as non-const.
at::Tensor AttentionImpl::attend(const at::Tensor& query_input, const Packing& queries,
                                 const at::Tensor& key_input, const at::Tensor& value_input,
                                 const Packing& keys, const AttentionMask& mask) {
  if (!query_input.defined() || !key_input.defined() || !value_input.defined()) {
    fail("Attention: the inputs of the queries, keys and values must all be defined");
  }
  Projections x = project(query_input, key_input, value_input);
  if (options_.rotary_base) rotate(x, options_, queries, keys);
  return attention(x.q, x.k, x.v, queries, keys, score_options(), mask);
}

Projections AttentionImpl::project(const at::Tensor& query_input, const at::Tensor& key_input,
                                   const at::Tensor& value_input) const {
  const std::array<at::Tensor, 3> inputs{query_input, key_input, value_input};
  const std::array<Linear, 3> layers{query, key, value};
  // Neighbours that read the same tensor are projected together.
  std::vector<at::Tensor> projected;
  std::vector<const LinearImpl*> group;
  for (size_t i = 0; i < 3; ++i) {
    group.push_back(layers[i].get());
    if (i < 2 && inputs[i + 1].is_same(inputs[i])) continue;
    if (inputs[i].defined()) {
      std::ranges::move(LinearAdapter::apply(inputs[i], group), std::back_inserter(projected));
    }
    projected.resize(i + 1);
    group.clear();
  }
  for (size_t i = 0; i < 3 && LayerWatch::active(); ++i) {
    if (projected[i].defined() && compute_format(projected[i]) == Format{at::kHalf}) {
      LayerWatch::report({layers[i]->weight, {}, projected[i].to(at::kHalf)});
    }
  }
  return {projected[0], projected[1], projected[2]};
}

ScoreOptions AttentionImpl::score_options() const {
  return {options_.heads, options_.scale, is_training() ? options_.dropout : 0, options_.causal,
          options_.window};
}

}  // namespace mezzo

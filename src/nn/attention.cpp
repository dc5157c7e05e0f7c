#include "mezzo/nn/attention.h"

#include <cmath>
#include <utility>
#include <vector>

#include "core/compute_scope.h"
#include "core/fail.h"
#include "core/layer_watch.h"
#include "ops/attention.h"
#include "ops/linear.h"

namespace mezzo {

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
  scale_ = options_.scale.value_or(1 / std::sqrt(static_cast<double>(head_dim)));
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

at::Tensor AttentionImpl::attend(const at::Tensor& query_input, const Packing& queries,
                                 const at::Tensor& key_input, const at::Tensor& value_input,
                                 const Packing& keys, const AttentionMask& mask) {
  // Neighbours that read the same tensor are projected together.
  const std::array<at::Tensor, 3> inputs{query_input, key_input, value_input};
  const std::array<Linear, 3> layers{query, key, value};
  std::vector<at::Tensor> projected;
  std::vector<ops::Affine> group;
  for (size_t i = 0; i < 3; ++i) {
    group.push_back({layers[i]->weight, layers[i]->bias});
    if (i < 2 && inputs[i + 1].is_same(inputs[i])) continue;
    for (at::Tensor& output : ops::linear(inputs[i], std::exchange(group, {})))
      projected.push_back(std::move(output));
  }
  if (LayerWatch::active() && compute_format(query_input) == Format{at::kHalf}) {
    for (size_t i = 0; i < 3; ++i)
      LayerWatch::report({layers[i]->weight, {}, projected[i].to(at::kHalf)});
  }
  return ops::attention(projected[0], projected[1], projected[2], queries, keys,
                        {.heads = options_.heads,
                         .scale = scale_,
                         .dropout = is_training() ? options_.dropout : 0,
                         .keep = mask.keep_,
                         .bias = mask.bias_});
}

}  // namespace mezzo

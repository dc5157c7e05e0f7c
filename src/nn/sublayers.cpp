#include "mezzo/nn/sublayers.h"

#include <algorithm>

#include "core/thread_state.h"
#include "nn/attention_settings.h"
#include "nn/linear_adapter.h"
#include "nn/norm_weights.h"
#include "ops/sublayers.h"

namespace mezzo {
namespace {

// The fused ops have no place for an adapter.
bool are_plain(std::initializer_list<Linear> layers) {
  return std::ranges::none_of(
      layers, [](const Linear& layer) { return LinearAdapter::options(*layer) != nullptr; });
}

ops::Affine affine_of(const Linear& layer) {
  return {layer->weight, layer->bias};
}

ops::NormAfter norm_after(const PostNorm& after) {
  return {weights_of(*after.norm), after.norm->is_training() ? after.dropout : 0};
}

// Undefined if it does not apply.
at::Tensor attend_fused(const AttentionImpl& layer, const Linear& mix, const at::Tensor& x,
                        const Packing& packing, const AttentionMask& mask,
                        const std::optional<ops::NormAfter>& norm) {
  if (!x.defined() || x.dim() != 2 || layer.options().rotary_base ||
      !are_plain({layer.query, layer.key, layer.value, mix})) {
    return {};
  }
  return ops::fused_attention(
      x, packing,
      {{affine_of(layer.query), affine_of(layer.key), affine_of(layer.value)},
       affine_of(mix),
       MaskParts::settings(x, layer.score_options(), mask)},
      norm);
}

at::Tensor attend_composed(Attention& attention, Linear& mix, const at::Tensor& x,
                           const Packing& packing, const AttentionMask& mask) {
  const Override as_if_fused(thread_state.attends_to_normalized_rows, true);
  return mix(attention(x, packing, mask));
}

}  // namespace

at::Tensor attend_and_mix(Attention attention, Linear mix, const at::Tensor& x,
                          const Packing& packing, const AttentionMask& mask) {
  const at::Tensor fused = attend_fused(*attention, mix, x, packing, mask, std::nullopt);
  return fused.defined() ? fused : attend_composed(attention, mix, x, packing, mask);
}

at::Tensor attend_and_norm(Attention attention, Linear mix, PostNorm after, const at::Tensor& x,
                           const Packing& packing, const AttentionMask& mask) {
  at::Tensor fused = attend_fused(*attention, mix, x, packing, mask, norm_after(after));
  if (fused.defined()) return fused;
  return after.norm->add_and_norm(attend_composed(attention, mix, x, packing, mask), x,
                                  after.dropout);
}

at::Tensor feed_forward_and_norm(const at::Tensor& x, const Linear& up, Activation f,
                                 const Linear& down, double dropout, PostNorm after) {
  if (are_plain({up, down})) {
    at::Tensor fused =
        ops::fused_feed_forward(x, {affine_of(up), f, affine_of(down), dropout}, norm_after(after));
    if (fused.defined()) return fused;
  }
  return after.norm->add_and_norm(feed_forward(x, up, f, down, dropout), x, after.dropout);
}

}  // namespace mezzo

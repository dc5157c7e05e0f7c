#include "ops/sublayers.h"

#include "core/compute_scope.h"
#include "ops/accelerator.h"
#include "ops/affine_inputs.h"
#include "ops/arguments.h"
#include "ops/attention_checks.h"
#include "ops/backend.h"
#include "ops/recomputation.h"

namespace mezzo::ops {
namespace {

// Null unless a sublayer may run as one op. A LayerWatch wants each layer's output, and a result in
// plain fp16 could overflow where one in fp32 does not.
const Accelerator* fusing_accelerator(const at::Tensor& x) {
  if (!x.defined() || x.numel() == 0 || is_watched()) return nullptr;
  const Accelerator* found = accelerator_for(x);
  if (found == nullptr) return nullptr;
  const Format format = compute_format(x);
  const bool in_bf16 =
      format.dtype == at::kBFloat16 && found->gpus().at(x.device().index()).has_bf16();
  return format.range_scaled || in_bf16 ? found : nullptr;
}

// Weights can be stacked if each keeps the next one aligned.
bool is_stackable(const at::Tensor& weight) {
  return weight.numel() > 0 && weight.numel() % 8 == 0;
}

// It draws the dropout mask.
std::optional<NormInputs> inputs_of(const std::optional<NormAfter>& norm, const at::Tensor& x) {
  if (!norm) return std::nullopt;
  return checked_norm_inputs(x, norm->weights, x, norm->dropout);
}

}  // namespace

at::Tensor fused_attention(const at::Tensor& x, const Packing& packing, const SelfAttention& layers,
                           const std::optional<NormAfter>& norm) {
  const Accelerator* backend = fusing_accelerator(x);
  const AttentionSettings& settings = layers.settings;
  if (backend == nullptr || x.size(0) != packing.tokens() ||
      settings.relative.positions.defined()) {
    return {};
  }
  AffineInputs inputs("linear: input", x, layers.projections[0]);
  const int64_t width = layers.projections[0].weight.size(0);
  for (const Affine& layer : layers.projections) {
    if (inputs.add(layer, x.size(1)) != width || !is_stackable(layer.weight)) return {};
  }
  if (inputs.add(layers.mix, width) != x.size(1) && norm) return {};

  AttentionLayout layout = checked_layout(width, packing, packing, settings);
  const at::Tensor bias = checked_bias(settings.bias, layout, inputs.x());
  const at::Tensor keep = checked_keep(settings.keep, layout, inputs.x());
  const Format format = compute_format(x);
  if (!backend->fuses_attention(x, {.bias = {bias}, .keep = keep}, width, layout, format))
    return {};
  layout.dropout = draw_dropout_mask(settings.dropout);
  return backend->attention_sublayer({inputs, layout, bias, keep, inputs_of(norm, inputs.x())},
                                     format);
}

at::Tensor fused_feed_forward(const at::Tensor& x, const FeedForward& layers,
                              const std::optional<NormAfter>& norm) {
  const Accelerator* backend = fusing_accelerator(x);
  // The plain op draws a mask for each slice of its rows.
  if (backend == nullptr || (layers.dropout > 0 && SameDropout::active())) return {};
  const AffineInputs inputs = checked_inputs(x, layers);
  if (!is_stackable(layers.up.weight) || !is_stackable(layers.down.weight) ||
      (norm && layers.down.weight.size(0) != x.size(-1))) {
    return {};
  }
  const Nonlinearity function{layers.f, draw_dropout_mask(layers.dropout)};
  return with_leading_sizes(
      backend->feed_forward_sublayer(
          {inputs, function, layers.stacked, inputs_of(norm, inputs.x())}, compute_format(x)),
      x);
}

}  // namespace mezzo::ops

#include "ops/feed_forward.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "ops/accelerator.h"
#include "ops/affine_inputs.h"
#include "ops/arguments.h"
#include "ops/sublayers.h"

namespace mezzo::ops {
namespace {

// The layers' weights are saved first, in this order.
constexpr size_t kUp = FeedForwardSublayer::kUp;
constexpr size_t kDown = FeedForwardSublayer::kDown;
constexpr size_t kLinear = FeedForwardSublayer::kLinear;
constexpr size_t kLayers = 3;

// The wide values exist in fp32 for this many rows at a time, enough to pay for packing a weight.
// A GPU needs more to pay for its launches.
constexpr int64_t kMaxSliceRows = 2048;
constexpr int64_t kMaxGpuSliceRows = 16384;

// Each saves its x, its hidden values and their two inputs, after the weights.
struct RowSlice {
  static constexpr size_t kSaved = 4;

  at::Tensor of(const at::Tensor& x) const {
    return end - begin == x.size(0) ? x : x.slice(0, begin, end);
  }

  int64_t begin;
  int64_t end;
  Nonlinearity function;
};

std::vector<RowSlice> equal_slices(const at::Tensor& x, const FeedForward& layers) {
  const int64_t rows = x.size(0);
  const int64_t most = x.is_cpu() ? kMaxSliceRows : kMaxGpuSliceRows;
  const int64_t count = std::max<int64_t>((rows + most - 1) / most, 1);
  std::vector<RowSlice> slices;
  slices.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    slices.push_back(
        {rows * i / count, rows * (i + 1) / count, {layers.f, draw_dropout_mask(layers.dropout)}});
  }
  return slices;
}

// The gradient of a weight that holds `up` above `linear`.
void add_stacked_gradient(const Primitives& backend, BackwardPass& pass,
                          const Preactivations& grads, const Scaled& x) {
  constexpr size_t kWeight = AffineInputs::weight_index(kUp);
  const std::array halves{grads.z, grads.linear};
  for (const Scaled& grad : halves) {
    if (pass.watch) pass.watch(kWeight, /*in_product=*/true, grad);
  }
  if (!pass.wants(kWeight)) return;
  const int64_t inner = grads.z.data.size(1);
  const auto [out, accumulate] = pass.buffer(kWeight, {2 * inner, x.data.size(1)});
  for (int64_t half = 0; half < 2; ++half) {
    backend.matmul(halves[half].t(), x, {}, out.narrow(0, half * inner, inner), accumulate);
  }
}

void slice_backward(const Primitives& backend, Format format, const RowSlice& slice,
                    std::span<const Scaled> saved, bool stacked, BackwardPass& pass) {
  const std::vector<Scaled>& weights = pass.saved;
  const Scaled& x = saved[0];
  const Scaled& hidden = saved[1];
  const at::Tensor& output_grad = pass.output_grads[0];

  const Scaled grad =
      round_output_gradient(backend, format, pass, kDown, slice.of(output_grad), weights[kDown]);
  add_weight_gradient(backend, pass, kDown, grad, hidden);
  const at::Tensor bias_grad = room_for_bias_gradient(backend, pass, kUp, weights[kUp]);
  const Preactivations grads = backend.activate_backward(
      slice.function, measured_product(backend, format, grad, weights[kDown]), {saved[2], saved[3]},
      format, bias_grad);
  pass.add(AffineInputs::bias_index(kUp), bias_grad);

  if (stacked) add_stacked_gradient(backend, pass, grads, x);
  for (const auto& [layer, layer_grad] : {std::pair(kUp, grads.z), {kLinear, grads.linear}}) {
    if (!layer_grad.data.defined()) continue;
    if (!stacked) add_weight_gradient(backend, pass, layer, layer_grad, x);
    if (!pass.wants(AffineInputs::kInput)) continue;
    at::Tensor& input_grad = pass.input_grads()[AffineInputs::kInput];
    if (!input_grad.defined()) {
      input_grad =
          pooled_empty({output_grad.size(0), weights[kUp].data.size(1)}, output_grad.options());
    }
    backend.matmul(layer_grad, weights[layer], {}, slice.of(input_grad), layer == kLinear);
  }
}

bool is_trained(const at::Tensor& weight) {
  return weight.defined() && weight.requires_grad();
}

Scaled rounded_weight(const AffineInputs& inputs, const FeedForward& layers, size_t layer,
                      Format format) {
  if (!layers.stacked || layer == kDown) return inputs.rounded_weight(layer, format);
  const int64_t inner = layers.down.weight.size(1);
  const int64_t first = layer == kUp ? 0 : inner;
  return inputs.rounded_weight(kUp, format).rows(first, first + inner);
}

at::Tensor feed_rows_forward(const AffineInputs& inputs, const FeedForward& layers) {
  const at::Tensor& input = inputs.x();
  const Primitives& backend = primitives_for(input);
  const Format format = compute_format(input);
  const std::vector<RowSlice> slices = equal_slices(input, layers);

  const Recording recording(inputs.tensors());
  std::vector<Scaled> saved(kLayers);
  // Rounded on first use, so that a LayerWatch sees the rounding as part of its layer.
  const auto weight = [&](size_t layer) {
    if (!saved[layer].data.defined()) saved[layer] = rounded_weight(inputs, layers, layer, format);
    return saved[layer].t();
  };
  const auto widen = [&](size_t layer, const at::Tensor& parameter, const Scaled& x) {
    if (!parameter.defined()) return Sums{};
    Sums output = measured_product(backend, format, x, weight(layer),
                                   layer == kUp ? inputs.bias(kUp) : at::Tensor());
    LayerWatch::report({parameter, x, output.values});
    return output;
  };
  // A ReLU's slope can be read off its output, which the next weight's gradient needs anyway.
  const bool saves_z = layers.f != Activation::relu || layers.stacked || layers.linear.defined();
  const at::Tensor y = pooled_empty({input.size(0), layers.down.weight.size(0)}, input.options());
  for (const RowSlice& slice : slices) {
    const Scaled x = round_input(backend, slice.of(input), format);
    const Sums z = widen(kUp, layers.up.weight, x);
    const Activated hidden = backend.activate(
        slice.function, z, widen(kLinear, layers.stacked ? layers.up.weight : layers.linear, x),
        format, recording.active() && saves_z);
    backend.matmul(hidden.output, weight(kDown), inputs.bias(kDown), slice.of(y),
                   /*accumulate=*/false);
    LayerWatch::report({layers.down.weight, hidden.output, slice.of(y)});
    if (recording.active()) {
      // Only the weights' gradients read the inputs of the products.
      saved.insert(saved.end(),
                   {is_trained(layers.up.weight) || is_trained(layers.linear) ? x : Scaled{},
                    is_trained(layers.down.weight) ? hidden.output : Scaled{},
                    saves_z ? hidden.inputs.z : hidden.output, hidden.inputs.linear});
    }
  }

  return recording.finish({y}, std::move(saved),
                          [&backend, format, slices, stacked = layers.stacked](BackwardPass& pass) {
                            for (size_t i = 0; i < slices.size(); ++i) {
                              const auto own =
                                  std::span(pass.saved).subspan(kLayers + i * RowSlice::kSaved);
                              slice_backward(backend, format, slices[i], own, stacked, pass);
                            }
                          })[0];
}

}  // namespace

AffineInputs checked_inputs(const at::Tensor& x, const FeedForward& layers) {
  AffineInputs inputs("feed_forward: input", x, layers.up);
  inputs.add(layers.down, inputs.add(layers.up, x.size(-1)) / (layers.stacked ? 2 : 1));
  if (layers.linear.defined()) {
    inputs.add({conform("feed_forward: linear weight", layers.linear, layers.up.weight.sizes(),
                        inputs.x())},
               x.size(-1));
  }
  return inputs;
}

at::Tensor feed_forward(const at::Tensor& x, const FeedForward& layers) {
  at::Tensor fused = fused_feed_forward(x, layers, std::nullopt);
  if (fused.defined()) return fused;
  return with_leading_sizes(feed_rows_forward(checked_inputs(x, layers), layers), x);
}

}  // namespace mezzo::ops

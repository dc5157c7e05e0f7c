#include <array>
#include <utility>

#include "core/compute_scope.h"
#include "ops/arguments.h"
#include "ops/cuda/sublayer.h"
#include "ops/cuda/vendor_attention.h"

namespace mezzo::ops::cuda {
namespace {

constexpr std::array<size_t, 3> kProjections{0, 1, 2};

// Saved: x and the three weights, then the end's, then attention's.
constexpr size_t kFirstOfEnd = 1 + kProjections.size();
constexpr size_t kFirstOfAttention = kFirstOfEnd + SublayerEnd::kSaved;

// Given the gradients of q, k and v.
void projections_backward(TorchQueue& queue, BackwardPass& pass, const std::array<Scaled, 3>& grads,
                          Format format) {
  const Scaled& x = pass.saved[0];
  const auto [rows, width] = shape_of(grads[0].data);
  const bool reaches_x = pass.wants(AffineInputs::kInput);
  const at::Tensor side_by_side = queue.empty({rows, 3 * width}, format.dtype);
  const at::Tensor weights = queue.empty({3 * width, pass.saved[1].data.size(1)}, format.dtype);
  const at::Tensor alphas = format.range_scaled ? queue.empty({7}) : at::Tensor();
  const auto alpha = [&](size_t i) { return alphas.defined() ? write(alphas) + 2 * i : nullptr; };

  gpu::Stacking stacking{.alpha = alpha(3)};
  for (const size_t i : kProjections) {
    const int64_t first = static_cast<int64_t>(i) * width;
    gpu::Conversion& grad = stacking.gradients.at(i);
    grad = conversion(source(grads.at(i)), {side_by_side.narrow(1, first, width)});
    grad.to.partners = {read(x.scale)};
    grad.to.alphas = alpha(i);
    grad.column_sums = vector_gradient(queue, pass, AffineInputs::bias_index(i), width);
    if (!reaches_x) continue;
    const Scaled& weight = pass.saved[1 + i];
    stacking.weights.at(i) = {shape_of(weight.data), source(weight),
                              target({weights.narrow(0, first, width)}), maxima_of(weight)};
  }
  gpu::stack_gradients(queue, stacking);

  // A product has one factor, and each weight's gradient needs its own.
  for (const size_t i : kProjections) {
    const size_t input = AffineInputs::weight_index(i);
    if (!pass.wants(input)) continue;
    add_product(queue, grads.at(i).t(), x, alpha(i), pass.buffer(input, {width, weights.size(1)}));
  }
  add_to_input_gradient(queue, pass, {side_by_side}, {weights}, stacking.alpha);
}

struct AttentionBackward {
  void operator()(BackwardPass& pass) const {
    const std::span<const Scaled> of_end = std::span(pass.saved).subspan(kFirstOfEnd);
    TorchQueue queue(backend.context(), pass.output_grads[0].device());
    const Scaled grad = end.backward(queue, pass, of_end, format);
    const VendorGradients grads = vendor_attention_backward(
        queue, narrow_input_gradient(queue, grad, of_end[1], format),
        AttentionSaved::from(std::span(pass.saved).subspan(kFirstOfAttention)), layout, format,
        pass.wants(bias_input), nullptr);
    pass.set(bias_input, grads.bias);
    projections_backward(queue, pass, grads.qkv, format);
  }

  const KernelBackend& backend;
  Format format;
  AttentionLayout layout;
  SublayerEnd end;
  size_t bias_input;
};

}  // namespace

bool KernelBackend::fuses_attention(const at::Tensor& x, const AttentionOperands& terms,
                                    int64_t width, const AttentionLayout& layout,
                                    Format format) const {
  return vendor_takes(gpus().at(x.device().index()), terms, width, layout, format) &&
         fits_normalized_rows(layout, format);
}

at::Tensor KernelBackend::attention_sublayer(const AttentionSublayer& sublayer,
                                             Format format) const {
  const auto& [inputs, layout, bias, keep, norm] = sublayer;
  const SublayerEnd end(inputs, AttentionSublayer::kMix, norm);
  std::vector<at::Tensor> recorded = SublayerEnd::recorded(inputs, norm);
  recorded.push_back(bias);
  const Recording recording(recorded);

  const auto [x, weights, qkv] = project_together(*this, inputs, kProjections, {}, format);
  TorchQueue queue(context_, x.data.device());
  const AttentionSaved attended = vendor_attention(
      queue,
      {qkv[0], qkv[1], qkv[2], bias.defined() ? shared_operand(bias, format) : Scaled{}, keep},
      {inputs.bias(0), inputs.bias(1), inputs.bias(2)}, layout, format, nullptr);

  std::vector<Scaled> saved{inputs.trains_any(kProjections) ? x : Scaled{}};
  saved.insert(saved.end(), weights.begin(), weights.end());
  const Normalized out =
      end.forward(*this, inputs, norm, attended.kept.front(), format, recording.active(), saved);
  attended.append_to(saved);
  at::Tensor y =
      recording.finish({out.output}, std::move(saved),
                       AttentionBackward{*this, format, layout, end, recorded.size() - 1})[0];
  keep_operand(y, out.operand);
  return y;
}

}  // namespace mezzo::ops::cuda

#include "ops/cuda/kernel_backend.h"

#include "core/thread_state.h"
#include "ops/cuda/attention_arguments.h"
#include "ops/cuda/vendor_attention.h"

namespace mezzo::ops::cuda {
namespace {

// What is kept starts with the rounded output, and LibTorch's kernels add their own. It ends with
// these two, which are undefined unless Mezzo's kernel runs, or stands by.
struct OwnKept {
  static OwnKept of(const AttentionSaved& saved) {
    return {saved.kept.end()[-2].data, saved.kept.end()[-1].data};
  }

  gpu::RowSoftmax* softmax() const { return static_cast<gpu::RowSoftmax*>(rows.data_ptr()); }
  bool* flag() const { return unfit.defined() ? unfit.data_ptr<bool>() : nullptr; }

  at::Tensor rows;
  at::Tensor unfit;
};

// Rounds those of q, k and v that are not in the format yet.
AttentionOperands rounded_together(TorchQueue& queue, AttentionOperands operands, Format format) {
  std::vector<gpu::Conversion> roundings;
  const AttentionOperands given = operands;  // Keeps the sources alive.
  for (Scaled* x : {&operands.q, &operands.k, &operands.v}) {
    if (x->data.scalar_type() == format.dtype) continue;
    const gpu::Source from = source(*x);
    *x = room_for(queue, x->data, format, Measured::whole);
    roundings.push_back(conversion(from, *x));
  }
  gpu::narrow(queue, roundings);
  return operands;
}

// In fp32, with one launch.
std::vector<at::Tensor> widened(TorchQueue& queue, std::initializer_list<Scaled> matrices) {
  std::vector<at::Tensor> wide;
  std::vector<gpu::Conversion> conversions;
  for (const Scaled& x : matrices) {
    conversions.push_back(conversion(source(x), {wide.emplace_back(floats_like(x.data))}));
  }
  gpu::convert(queue, conversions);
  return wide;
}

}  // namespace

// Only the device knows whether range-scaled operands fit LibTorch's kernels. So Mezzo's kernel is
// launched after them, and ends at once unless it has to replace their results.
Attended KernelBackend::attention(const AttentionOperands& operands, const AttentionLayout& layout,
                                  Format format, bool save) const {
  TorchQueue queue(context_, operands.q.data.device());
  const bool on_vendor =
      vendor_takes(queue.card(), operands, operands.q.data.size(1), layout, format);
  OwnKept own;
  const bool surely_fits =
      thread_state.attends_to_normalized_rows && fits_normalized_rows(layout, format);
  if (on_vendor && format.range_scaled && !surely_fits) {
    own.unfit = queue.empty({}, at::kBool);
  }
  Attended result;
  if (on_vendor) {
    result.saved = vendor_attention(queue, operands, {}, layout, format, own.flag());
    result.operand = result.saved.kept.front();
    result.output = widened(queue, {result.operand}).front();
  } else {
    result = {floats_like(operands.q.data), {rounded_together(queue, operands, format)}};
  }
  if (!on_vendor || own.unfit.defined()) {
    own.rows = queue.empty({layout.queries.tokens(), layout.heads, 2});
    gpu::Attention args = attention_arguments(queue, result.saved.operands, layout, format);
    args.only_if = own.flag();
    gpu::attention(queue, args, write(result.output), own.softmax(), target(result.operand));
  }
  if (!on_vendor && save) {
    if (format.is_narrow()) result.operand = quantize_rows(result.output, format);
    // The caller may change the output in place.
    result.saved.kept = {format.is_narrow() ? result.operand : Scaled{result.output.clone()}};
  }
  result.saved.kept.insert(result.saved.kept.end(), {{own.rows}, {own.unfit}});
  return result;
}

AttentionGradients KernelBackend::attention_backward(const at::Tensor& grad,
                                                     const AttentionSaved& saved,
                                                     const AttentionLayout& layout, Format format,
                                                     bool bias_gradient) const {
  TorchQueue queue(context_, grad.device());
  const AttentionOperands& x = saved.operands;
  const OwnKept own = OwnKept::of(saved);
  AttentionGradients grads;
  Scaled rounded;
  if (!own.rows.defined() || own.unfit.defined()) {
    const auto [qkv, bias, of_output] =
        vendor_attention_backward(queue, {grad}, saved, layout, format, bias_gradient, own.flag());
    const std::vector<at::Tensor> wide = widened(queue, {qkv[0], qkv[1], qkv[2]});
    grads = {wide[0], wide[1], wide[2], bias};
    rounded = of_output;
  } else {
    grads = {.q = floats_like(x.q.data),
             .k = floats_like(x.k.data),
             .v = floats_like(x.v.data),
             .bias = bias_gradient ? zeros_for(queue, x.bias) : at::Tensor(),
             .relative_queries = zeros_for(queue, x.relative.queries),
             .positions = zeros_for(queue, x.relative.positions),
             .type_scores = zeros_for(queue, x.relative.type_scores)};
    rounded = quantize(grad, format, {});
  }
  if (!own.rows.defined()) return grads;
  gpu::Attention args = attention_arguments(queue, x, layout, format);
  args.only_if = own.flag();
  gpu::attention_backward(
      queue, args, source(saved.kept.front()), own.softmax(), source(rounded),
      {write(grads.q), write(grads.k), write(grads.v), write(grads.bias),
       write(grads.relative_queries), write(grads.positions), write(grads.type_scores)});
  return grads;
}

}  // namespace mezzo::ops::cuda

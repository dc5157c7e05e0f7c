#include "ops/cuda/kernel_backend.h"

#include "kernels/cuda/attention.h"
#include "ops/cuda/flash_attention.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {
namespace {

gpu::Attention attention_arguments(const AttentionOperands& operands, const AttentionLayout& layout,
                                   Format format) {
  gpu::Attention args{.q = source(operands.q),
                      .k = source(operands.k),
                      .v = source(operands.v),
                      .query_offsets = layout.queries.offsets(),
                      .key_offsets = layout.keys.offsets(),
                      .heads = layout.heads,
                      .head_dim = operands.q.data.size(1) / layout.heads,
                      .scale = static_cast<float>(layout.scale),
                      .range_scaled = format.range_scaled,
                      .dropout = layout.dropout,
                      .band = layout.band};
  if (operands.keep.defined()) {
    args.keep = operands.keep.const_data_ptr<bool>();
    args.keep_strides = score_strides(operands.keep);
  }
  if (operands.bias.data.defined()) {
    args.bias = source(operands.bias);
    args.bias_strides = score_strides(batched(operands.bias.data));
  }
  if (const RelativeOperands& terms = operands.relative; terms.positions.data.defined()) {
    args.relative = {.queries = source(terms.queries),
                     .positions = source(terms.positions),
                     .distances = terms.positions.data.size(0),
                     .type_scores = source(terms.type_scores),
                     .query_types = terms.query_types.const_data_ptr<int32_t>(),
                     .key_types = terms.key_types.const_data_ptr<int32_t>(),
                     .origin = layout.relative.origin,
                     .step = layout.relative.step,
                     .first = layout.relative.first};
  }
  return args;
}

at::Tensor zeros_for(const Scaled& operand) {
  return operand.data.defined() ? floats_like(operand.data).zero_() : at::Tensor();
}

}  // namespace

at::Tensor KernelBackend::attention(const AttentionOperands& operands,
                                    const AttentionLayout& layout, Format format) const {
  if (flash_takes(operands, layout)) return flash_attention(operands, layout);
  at::Tensor out = floats_like(operands.q.data);
  TorchQueue queue(platform_, out.device());
  gpu::attention(queue, attention_arguments(operands, layout, format), write(out));
  return out;
}

AttentionGradients KernelBackend::attention_backward(const Scaled& grad,
                                                     const AttentionOperands& operands,
                                                     const AttentionLayout& layout, Format format,
                                                     bool bias_gradient) const {
  if (flash_takes(operands, layout)) return flash_attention_backward(grad, operands, layout);
  AttentionGradients grads{.q = zeros_for(operands.q),
                           .k = floats_like(operands.k.data),
                           .v = floats_like(operands.v.data),
                           .bias = bias_gradient ? zeros_for(operands.bias) : at::Tensor(),
                           .relative_queries = zeros_for(operands.relative.queries),
                           .positions = zeros_for(operands.relative.positions),
                           .type_scores = zeros_for(operands.relative.type_scores)};
  TorchQueue queue(platform_, grads.q.device());
  gpu::attention_backward(
      queue, attention_arguments(operands, layout, format), source(grad),
      {write(grads.q), write(grads.k), write(grads.v), write(grads.bias),
       write(grads.relative_queries), write(grads.positions), write(grads.type_scores)});
  return grads;
}

}  // namespace mezzo::ops::cuda

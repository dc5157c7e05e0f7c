#include "ops/cpu/attention.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/attention.h"
#include "kernels/cpu/threads.h"
#include "ops/cpu/views.h"

namespace mezzo::ops::cpu {
namespace {

kernels::Attention attention_arguments(const AttentionOperands& operands,
                                       const AttentionLayout& layout, Format format) {
  kernels::Attention args{.q = operand(operands.q),
                          .k = operand(operands.k),
                          .v = operand(operands.v),
                          .query_offsets = layout.queries.offsets(),
                          .key_offsets = layout.keys.offsets(),
                          .heads = layout.heads,
                          .scale = static_cast<float>(layout.scale),
                          .range_scaled = format.range_scaled,
                          .dropout = layout.dropout,
                          .band = layout.band};
  if (operands.keep.defined()) {
    args.keep = operands.keep.const_data_ptr<bool>();
    args.keep_strides = score_strides(operands.keep);
  }
  if (operands.bias.data.defined()) {
    args.bias = operands.bias.data.const_data_ptr();
    args.bias_scale = scale_of(operands.bias);
    args.bias_strides = score_strides(batched(operands.bias.data));
  }
  if (const RelativeOperands& terms = operands.relative; terms.positions.data.defined()) {
    args.relative = {.queries = operand(terms.queries),
                     .positions = operand(terms.positions),
                     .type_scores = operand(terms.type_scores),
                     .query_types = terms.query_types.const_data_ptr<int32_t>(),
                     .key_types = terms.key_types.const_data_ptr<int32_t>(),
                     .origin = layout.relative.origin,
                     .step = layout.relative.step,
                     .first = layout.relative.first};
  }
  return args;
}

// A gradient that sequences share gets only as many partial sums as keep the threads busy.
int64_t gradient_groups(const AttentionOperands& operands, const AttentionLayout& layout,
                        bool bias_gradient) {
  const int64_t sequences = layout.queries.sequences();
  const bool shared = bias_gradient ? batched(operands.bias.data).size(0) == 1
                                    : operands.relative.positions.data.defined();
  return shared ? std::min(kernels::ceil_div(kernels::thread_count(), layout.heads), sequences)
                : sequences;
}

}  // namespace

at::Tensor attend(const AttentionOperands& operands, const AttentionLayout& layout, Format format) {
  at::Tensor out = floats(operands.q.data.sizes());
  kernels::attention(attention_arguments(operands, layout, format), write(out));
  return out;
}

AttentionGradients attend_backward(const Scaled& grad, const AttentionOperands& operands,
                                   const AttentionLayout& layout, Format format,
                                   bool bias_gradient) {
  AttentionGradients grads{floats(operands.q.data.sizes()), floats(operands.k.data.sizes()),
                           floats(operands.v.data.sizes())};
  kernels::AttentionGradients to{write(grads.q), write(grads.k), write(grads.v),
                                 gradient_groups(operands, layout, bias_gradient)};
  if (bias_gradient) {
    std::vector<int64_t> sizes = batched(operands.bias.data).sizes().vec();
    sizes[0] = to.groups;
    sizes[1] = layout.heads;
    grads.bias = floats(sizes).zero_();
    to.bias = write(grads.bias);
    to.bias_strides = score_strides(grads.bias);
  }
  const at::Tensor& positions = operands.relative.positions.data;
  if (positions.defined()) {
    grads.relative_queries = floats(grads.q.sizes());
    grads.positions = floats({to.groups, positions.size(0), positions.size(1)}).zero_();
    grads.type_scores = floats(operands.relative.type_scores.data.sizes());
    to.relative = {write(grads.relative_queries), write(grads.positions), write(grads.type_scores)};
  }

  kernels::attention_backward(attention_arguments(operands, layout, format), operand(grad), to);
  if (bias_gradient) grads.bias = grads.bias.sum_to_size(operands.bias.data.sizes());
  if (positions.defined()) grads.positions = grads.positions.sum(0);
  return grads;
}

}  // namespace mezzo::ops::cpu

#pragma once

#include "kernels/cuda/attention.h"
#include "ops/attention_operands.h"
#include "ops/cuda/views.h"

namespace mezzo::ops::cuda {

// Attention's operands as the kernels take them, for as long as the queue and the layout live.
inline gpu::Attention attention_arguments(TorchQueue& queue, const AttentionOperands& operands,
                                          const AttentionLayout& layout, Format format) {
  const auto sequences = [&](const Packing& packing) {
    return gpu::Sequences{queue.offsets_of(packing).const_data_ptr<int32_t>(), packing.offsets()};
  };
  gpu::Attention args{.q = source(operands.q),
                      .k = source(operands.k),
                      .v = source(operands.v),
                      .queries = sequences(layout.queries),
                      .keys = sequences(layout.keys),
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

}  // namespace mezzo::ops::cuda

#include "ops/reference/attention.h"

#include <ATen/ATen.h>

#include <limits>
#include <vector>

#include "ops/reference/dropout.h"
#include "ops/reference/rounding.h"

namespace mezzo::ops::reference {
namespace {

// [length, heads * n] to [heads, length, n]
at::Tensor split_heads(const at::Tensor& x, int64_t heads) {
  return x.unflatten(1, {heads, -1}).transpose(0, 1);
}

// The inverse.
at::Tensor merge_heads(const at::Tensor& x) {
  return x.transpose(0, 1).flatten(1);
}

// Attention within one sequence, with tensors as [heads, length, ...].
class Sequence {
 public:
  Sequence(const AttentionOperands& operands, const AttentionLayout& layout, int64_t index)
      : operands_(operands),
        layout_(layout),
        index_(index),
        q_(heads_of(operands.q, layout.queries)),
        k_(heads_of(operands.k, layout.keys)),
        v_(heads_of(operands.v, layout.keys)),
        lead_(layout.band.lead(q_.size(1), k_.size(1))),
        i_(at::arange(lead_, lead_ + q_.size(1), q_.options().dtype(at::kLong)).unsqueeze(1)),
        j_(at::arange(k_.size(1), i_.options())),
        probabilities_(softmax(scores())) {}

  at::Tensor output(Format format) const { return merge_heads(weights(format).matmul(v_)); }

  // Fills this sequence's rows of the gradients, and adds to those that sequences share.
  void backward(const Scaled& grad, Format format, const AttentionGradients& grads) const {
    const at::Tensor grad_out = heads_of(grad, layout_.queries);
    rows_of(grads.v, layout_.keys).copy_(merge_heads(weights(format).mT().matmul(grad_out)));

    const at::Tensor g = dropout(grad_out.matmul(v_.mT()));
    const at::Tensor grad_scores =
        probabilities_ * (g - (g * probabilities_).sum(-1, /*keepdim=*/true));
    if (grads.bias.defined()) add_bias_gradient(grad_scores, grads.bias);
    if (grads.positions.defined()) relative_backward(grad_scores * layout_.scale, format, grads);

    const at::Tensor rounded = round_to(format, grad_scores).widen() * layout_.scale;
    rows_of(grads.q, layout_.queries).copy_(merge_heads(rounded.matmul(k_)));
    rows_of(grads.k, layout_.keys).copy_(merge_heads(rounded.mT().matmul(q_)));
  }

 private:
  at::Tensor rows_of(const at::Tensor& x, const Packing& packing) const {
    return x.narrow(0, packing.offsets()[index_], packing.length(index_));
  }

  at::Tensor heads_of(const Scaled& x, const Packing& packing) const {
    return split_heads(Scaled{rows_of(x.data, packing), x.scale}.widen(), layout_.heads);
  }

  // This sequence's part of a mask or a dense bias: [heads or 1, queries or 1, keys].
  at::Tensor part(const at::Tensor& term) const {
    const at::Tensor own = term[term.size(0) == 1 ? 0 : index_].slice(2, 0, k_.size(1));
    return own.size(1) == 1 ? own : own.narrow(1, lead_, q_.size(1));
  }

  // [queries, keys]: the columns of a bias by distance.
  at::Tensor distances(const at::Tensor& bias) const { return bias.size(1) / 2 + j_ - i_; }

  at::Tensor bias() const {
    const at::Tensor& data = operands_.bias.data;
    const at::Tensor own =
        data.dim() == 2 ? data.index({at::indexing::Slice(), distances(data)}) : part(data);
    return Scaled{own, operands_.bias.scale}.widen();
  }

  void add_bias_gradient(const at::Tensor& grad_scores, const at::Tensor& total) const {
    if (total.dim() == 2) {
      total.index_add_(1, distances(total).flatten(), grad_scores.flatten(1));
    } else {
      part(total).add_(grad_scores.sum_to_size(part(total).sizes()));
    }
  }

  // Each is [heads, queries, keys]: the row of `positions` and the column of `type_scores` for a
  // score.
  at::Tensor position_index() const {
    const at::Tensor rows = layout_.relative.origin + j_ - layout_.relative.step * i_;
    return rows.expand({layout_.heads, -1, -1});
  }
  at::Tensor type_index() const {
    const at::Tensor a = rows_of(operands_.relative.query_types, layout_.queries).unsqueeze(1);
    const at::Tensor b = rows_of(operands_.relative.key_types, layout_.keys);
    return (a.eq(b) | a.lt(0) | b.lt(0)).to(at::kLong).expand({layout_.heads, -1, -1});
  }

  at::Tensor has_relative_terms() const { return at::minimum(i_, j_).ge(layout_.relative.first); }

  at::Tensor positions() const {
    return split_heads(operands_.relative.positions.widen(), layout_.heads);
  }

  at::Tensor relative_terms() const {
    const RelativeOperands& terms = operands_.relative;
    const at::Tensor by_distance =
        heads_of(terms.queries, layout_.queries).matmul(positions().mT());
    const at::Tensor by_type = heads_of(terms.type_scores, layout_.queries);
    return (by_distance.gather(2, position_index()) + by_type.gather(2, type_index())) *
           has_relative_terms();
  }

  void relative_backward(const at::Tensor& grad, Format format,
                         const AttentionGradients& grads) const {
    const auto spread = [&](int64_t columns, const at::Tensor& index) {
      return grad.new_zeros({layout_.heads, q_.size(1), columns})
          .scatter_add_(2, index, grad * has_relative_terms());
    };
    rows_of(grads.type_scores, layout_.queries).copy_(merge_heads(spread(2, type_index())));
    const at::Tensor by_distance =
        round_to(format, spread(grads.positions.size(0), position_index())).widen();
    rows_of(grads.relative_queries, layout_.queries)
        .copy_(merge_heads(by_distance.matmul(positions())));
    grads.positions.add_(merge_heads(
        by_distance.mT().matmul(heads_of(operands_.relative.queries, layout_.queries))));
  }

  at::Tensor scores() const {
    at::Tensor total = q_.matmul(k_.mT());
    if (operands_.relative.positions.data.defined()) total += relative_terms();
    total *= layout_.scale;
    return operands_.bias.data.defined() ? total + bias() : total;
  }

  at::Tensor softmax(const at::Tensor& scores) const {
    if (!layout_.band.is_bounded() && !operands_.keep.defined()) return scores.softmax(-1);
    at::Tensor masked = j_.gt(i_ + layout_.band.after) | j_.lt(i_ - layout_.band.before);
    if (operands_.keep.defined()) masked = masked | part(operands_.keep).logical_not();
    return scores.masked_fill(masked, -std::numeric_limits<double>::infinity())
        .softmax(-1)
        .masked_fill(masked.all(-1, /*keepdim=*/true), 0);
  }

  at::Tensor dropout(const at::Tensor& x) const {
    const int64_t first = layout_.queries.offsets()[index_] * layout_.heads;
    const at::Tensor rows = at::arange(first, first + q_.size(1) * layout_.heads, i_.options());
    return drop(x, layout_.dropout, rows.view({-1, layout_.heads, 1}).transpose(0, 1));
  }

  at::Tensor weights(Format format) const {
    return round_to(format, dropout(probabilities_)).widen();
  }

  const AttentionOperands& operands_;
  const AttentionLayout& layout_;
  int64_t index_;
  at::Tensor q_;
  at::Tensor k_;
  at::Tensor v_;
  int64_t lead_;              // The first query's position.
  at::Tensor i_;              // [queries, 1]: their positions.
  at::Tensor j_;              // [keys]
  at::Tensor probabilities_;  // [heads, queries, keys], before dropout.
};

}  // namespace

at::Tensor attend(const AttentionOperands& operands, const AttentionLayout& layout, Format format) {
  std::vector<at::Tensor> outputs;
  outputs.reserve(layout.queries.sequences());
  for (int64_t i = 0; i < layout.queries.sequences(); ++i) {
    outputs.push_back(Sequence(operands, layout, i).output(format));
  }
  return at::cat(outputs);
}

AttentionGradients attend_backward(const Scaled& grad, const AttentionOperands& operands,
                                   const AttentionLayout& layout, Format format,
                                   bool bias_gradient) {
  const auto zeros = [format](const Scaled& x) {
    return x.data.defined() ? at::zeros_like(x.data, wide_type(format.dtype)) : at::Tensor();
  };
  AttentionGradients grads{.q = zeros(operands.q),
                           .k = zeros(operands.k),
                           .v = zeros(operands.v),
                           .bias = bias_gradient ? zeros(operands.bias) : at::Tensor(),
                           .relative_queries = zeros(operands.relative.queries),
                           .positions = zeros(operands.relative.positions),
                           .type_scores = zeros(operands.relative.type_scores)};
  for (int64_t i = 0; i < layout.queries.sequences(); ++i) {
    Sequence(operands, layout, i).backward(grad, format, grads);
  }
  return grads;
}

}  // namespace mezzo::ops::reference

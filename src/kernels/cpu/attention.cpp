#include "kernels/cpu/attention.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/packed_matmul.h"
#include "kernels/cpu/softmax.h"
#include "kernels/cpu/threads.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

constexpr int64_t kTileQueries = 96;

// One head of one sequence.
class Head {
 public:
  Head(const Attention& args, int64_t sequence, int64_t head)
      : args_(args),
        sequence_(sequence),
        head_(head),
        width_(args.q.cols),
        dim_(width_ / args.heads),
        first_query_(args.query_offsets[sequence]),
        queries_(args.query_offsets[sequence + 1] - first_query_),
        first_key_(args.key_offsets[sequence]),
        keys_(args.key_offsets[sequence + 1] - first_key_),
        k_(part(args.k, first_key_, keys_)),
        v_(part(args.v, first_key_, keys_)) {
    thread_local std::vector<float> scratch;
    const int64_t tile_size = std::min(queries_, kTileQueries) * keys_;
    scratch.resize(std::max<size_t>(scratch.size(), 3 * tile_size));
    scores_ = scratch.data();
    grad_scores_ = scores_ + tile_size;
    rounded_ = grad_scores_ + tile_size;
  }

  void forward(float* out) const {
    for (int64_t query = 0; query < queries_; query += kTileQueries) {
      packed_matmul({attend(tile_at(query), query), v_, part(out, first_query_ + query), width_});
    }
  }

  void backward(const Operand& grad_out, const AttentionGradients& grads) const {
    for (int64_t query = 0; query < queries_; query += kTileQueries) {
      const ScoreTile tile = tile_at(query);
      const int64_t token = first_query_ + query;
      const bool accumulate = query > 0;
      const Operand grad = part(grad_out, token, tile.queries);

      const Operand weights = attend(tile, query);
      packed_matmul({weights.transposed(), grad, part(grads.v, first_key_), width_, accumulate});
      packed_matmul({grad, v_.transposed(), grad_scores_});
      softmax_backward(tile, grad_scores_);
      if (grads.bias != nullptr) add_bias_gradient(grads, query, tile.queries);

      const Operand grad_scores = round_score_gradient(tile.queries);
      packed_matmul({grad_scores, k_, part(grads.q, token), width_});
      packed_matmul({grad_scores.transposed(), part(args_.q, token, tile.queries),
                     part(grads.k, first_key_), width_, accumulate});
    }
  }

 private:
  // This head's columns, from `row` on.
  Operand part(const Operand& x, int64_t row, int64_t tokens) const {
    return x.block(row, head_ * dim_, tokens, dim_);
  }
  float* part(float* x, int64_t row) const { return x + row * width_ + head_ * dim_; }

  ScoreTile tile_at(int64_t query) const {
    ScoreTile tile{.scores = scores_,
                   .queries = std::min(kTileQueries, queries_ - query),
                   .keys = keys_,
                   .scale = args_.scale,
                   .dropout = args_.dropout,
                   .dropout_row = (first_query_ + query) * args_.heads + head_,
                   .dropout_stride = args_.heads};
    if (args_.keep != nullptr) {
      tile.keep = args_.keep + args_.keep_strides.offset(sequence_, head_, query);
      tile.keep_stride = args_.keep_strides.query;
    }
    if (args_.bias != nullptr) {
      const Operand all{.data = args_.bias,
                        .dtype = k_.dtype,
                        .row_stride = args_.bias_strides.query,
                        .scale = args_.bias_scale};
      tile.bias =
          all.block(0, args_.bias_strides.offset(sequence_, head_, query), tile.queries, keys_);
    }
    return tile;
  }

  // Leaves the tile's probabilities in scores_, and returns them after dropout as an operand.
  Operand attend(const ScoreTile& tile, int64_t query) const {
    packed_matmul({part(args_.q, first_query_ + query, tile.queries), k_.transposed(), scores_});
    const float scale =
        args_.range_scaled ? range_scale(static_cast<float>(args_.dropout.gain())) : 1;
    softmax(tile, {rounded_, k_.dtype, scale});
    return {
        .data = rounded_, .dtype = k_.dtype, .rows = tile.queries, .cols = keys_, .scale = scale};
  }

  // The gradient of q k^T as an operand. It overwrites the one that `attend` returned.
  Operand round_score_gradient(int64_t rows) const {
    const float scale = args_.range_scaled ? range_scale(abs_max(grad_scores_, rows * keys_)) : 1;
    narrow(grad_scores_, 1, rows * keys_, {rounded_, k_.dtype, scale}, nullptr);
    return {.data = rounded_,
            .dtype = k_.dtype,
            .rows = rows,
            .cols = keys_,
            .scale = scale * args_.scale};
  }

  void add_bias_gradient(const AttentionGradients& grads, int64_t query, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      float* to =
          grads.bias + grads.bias_strides.offset(sequence_ % grads.bias_groups, head_, query + row);
      std::transform(to, to + keys_, grad_scores_ + row * keys_, to, std::plus());
    }
  }

  const Attention& args_;
  int64_t sequence_;
  int64_t head_;
  int64_t width_;
  int64_t dim_;
  int64_t first_query_;
  int64_t queries_;
  int64_t first_key_;
  int64_t keys_;
  Operand k_;
  Operand v_;
  // Each holds a tile, [queries, keys].
  float* scores_;
  float* grad_scores_;
  float* rounded_;  // In the operands' dtype.
};

int64_t sequence_count(const Attention& args) {
  return std::ssize(args.query_offsets) - 1;
}

}  // namespace

void attention(const Attention& args, float* out) {
  Trace::record({"attention", to_string(args.q.dtype)});
  parallel_for(sequence_count(args) * args.heads, [&](int64_t task) {
    Head(args, task / args.heads, task % args.heads).forward(out);
  });
}

void attention_backward(const Attention& args, const Operand& grad_out,
                        const AttentionGradients& grads) {
  Trace::record({"attention_backward", to_string(args.q.dtype)});
  const int64_t sequences = sequence_count(args);
  const int64_t groups = grads.bias != nullptr ? grads.bias_groups : sequences;
  parallel_for(groups * args.heads, [&](int64_t task) {
    for (int64_t sequence = task / args.heads; sequence < sequences; sequence += groups) {
      Head(args, sequence, task % args.heads).backward(grad_out, grads);
    }
  });
}

}  // namespace mezzo::kernels

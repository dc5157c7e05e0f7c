#include "kernels/cpu/attention.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/packed_matmul.h"
#include "kernels/cpu/softmax.h"
#include "kernels/cpu/survey.h"
#include "kernels/cpu/threads.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

constexpr int64_t kTileQueries = 96;
// With fewer keys in a tile, finding the integers' scales takes longer than they save.
constexpr int64_t kLeastKeysForIntegers = 96;

// An operand that is surveyed once for all the products that read it.
class SharedOperand {
 public:
  const Operand& operator*() const { return operand_; }
  const Operand* operator->() const { return &operand_; }

  void set(const Operand& x) { operand_ = x.as_integers ? surveyed(x, survey_) : x; }

  // For values that have not changed since the last call.
  void move_to(const Operand& x) {
    if (x.data != operand_.data || x.rows != operand_.rows) set(x);
  }

 private:
  Operand operand_;
  std::vector<uint16_t> survey_;
};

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
        lead_(args.band.lead(queries_, keys_)) {
    thread_local std::vector<float> scratch;
    const int64_t most_keys = std::min(keys_, args.band.before + kTileQueries + args.band.after);
    as_integers_ = args.q.as_integers && most_keys >= kLeastKeysForIntegers;
    const int64_t tile_size = std::min(queries_, kTileQueries) * most_keys;
    scratch.resize(std::max<size_t>(scratch.size(), 3 * tile_size));
    scores_ = scratch.data();
    grad_scores_ = scores_ + tile_size;
    rounded_ = grad_scores_ + tile_size;
  }

  void forward(float* out) {
    for (int64_t query = 0; query < queries_; query += kTileQueries) {
      const ScoreTile tile = begin_tile(query);
      packed_matmul({attend(tile, query), *v_, part(out, first_query_ + query), width_});
    }
  }

  // Starts with the last tile, which meets every key unless a window hides the first ones.
  void backward(const Operand& grad_out, const AttentionGradients& grads) {
    const int64_t last = (queries_ - 1) / kTileQueries * kTileQueries;
    const bool last_meets_all = args_.band.first_key(lead_ + last) == 0;
    if (!last_meets_all) clear_key_gradients(grads);
    SharedOperand grad;
    SharedOperand grad_scores;
    for (int64_t query = last; query >= 0; query -= kTileQueries) {
      const ScoreTile tile = begin_tile(query);
      const int64_t token = first_query_ + query;
      const bool accumulate = query < last || !last_meets_all;
      const int64_t key = first_key_ + tile.first_key;
      grad.set(part(grad_out, token, tile.queries));

      const Operand weights = attend(tile, query);
      packed_matmul({weights.transposed(), *grad, part(grads.v, key), width_, accumulate});
      packed_matmul({*grad, v_->transposed(), grad_scores_});
      softmax_backward(tile, grad_scores_);
      if (grads.bias != nullptr) add_bias_gradient(grads, tile, query);
      if (has_relative_terms()) add_relative_gradients(grads, tile, query);

      grad_scores.set(round_score_gradient(tile));
      packed_matmul({*grad_scores, *k_, part(grads.q, token), width_});
      packed_matmul({grad_scores->transposed(), *q_, part(grads.k, key), width_, accumulate});
    }
  }

 private:
  // This head's columns, from `row` on.
  Operand part(const Operand& x, int64_t row, int64_t tokens) const {
    Operand own = x.block(row, head_ * dim_, tokens, dim_);
    own.as_integers = as_integers_;
    return own;
  }
  float* part(float* x, int64_t row) const { return x + row * width_ + head_ * dim_; }

  ScoreTile begin_tile(int64_t query) {
    const ScoreTile tile = tile_at(query);
    q_.set(part(args_.q, first_query_ + query, tile.queries));
    k_.move_to(part(args_.k, first_key_ + tile.first_key, tile.keys));
    v_.move_to(part(args_.v, first_key_ + tile.first_key, tile.keys));
    return tile;
  }

  void clear_key_gradients(const AttentionGradients& grads) const {
    for (int64_t key = first_key_; key < first_key_ + keys_; ++key) {
      std::fill_n(part(grads.k, key), dim_, 0.0F);
      std::fill_n(part(grads.v, key), dim_, 0.0F);
    }
  }

  bool has_relative_terms() const { return args_.relative.queries.data != nullptr; }

  ScoreTile tile_at(int64_t query) const {
    const int64_t queries = std::min(kTileQueries, queries_ - query);
    const int64_t position = lead_ + query;
    const int64_t key = args_.band.first_key(position);
    ScoreTile tile{.scores = scores_,
                   .queries = queries,
                   .keys = args_.band.end_key(position + queries - 1, keys_) - key,
                   .scale = args_.scale,
                   .first_query = position,
                   .first_key = key,
                   .band = args_.band,
                   .dropout = args_.dropout,
                   .dropout_row = (first_query_ + query) * args_.heads + head_,
                   .dropout_stride = args_.heads};
    if (args_.keep != nullptr) {
      tile.keep = args_.keep + args_.keep_strides.offset(sequence_, head_, position) + key;
      tile.keep_stride = args_.keep_strides.query;
    }
    if (args_.bias != nullptr) {
      const Operand all{.data = args_.bias,
                        .dtype = args_.k.dtype,
                        .row_stride = args_.bias_strides.query,
                        .scale = args_.bias_scale};
      tile.bias = all.block(0, args_.bias_strides.offset(sequence_, head_, position) + key, queries,
                            tile.keys);
    }
    return tile;
  }

  TilePlace place_of(const ScoreTile& tile, int64_t query) const {
    return {.head = head_,
            .head_dim = dim_,
            .query = lead_ + query,
            .query_token = first_query_ + query,
            .queries = tile.queries,
            .key_token = first_key_,
            .keys = tile.keys};
  }

  // What rounded_ holds.
  Operand rounded(const ScoreTile& tile, float scale) const {
    return {.data = rounded_,
            .dtype = args_.k.dtype,
            .rows = tile.queries,
            .cols = tile.keys,
            .scale = scale,
            .as_integers = as_integers_};
  }

  // Leaves the tile's probabilities in scores_, and returns them after dropout as an operand.
  Operand attend(const ScoreTile& tile, int64_t query) const {
    packed_matmul({*q_, k_->transposed(), scores_});
    if (has_relative_terms()) add_relative_terms(args_.relative, place_of(tile, query), scores_);
    const float scale =
        args_.range_scaled ? range_scale(static_cast<float>(args_.dropout.gain())) : 1;
    softmax(tile, {rounded_, args_.k.dtype, scale});
    return rounded(tile, scale);
  }

  // The gradient of q k^T as an operand. It overwrites the one that `attend` returned.
  Operand round_score_gradient(const ScoreTile& tile) const {
    const int64_t size = tile.queries * tile.keys;
    const float scale = args_.range_scaled ? range_scale(abs_max(grad_scores_, size)) : 1;
    narrow(grad_scores_, 1, size, {rounded_, args_.k.dtype, scale}, nullptr);
    return rounded(tile, scale * args_.scale);
  }

  void add_bias_gradient(const AttentionGradients& grads, const ScoreTile& tile,
                         int64_t query) const {
    for (int64_t row = 0; row < tile.queries; ++row) {
      float* to = grads.bias + tile.first_key +
                  grads.bias_strides.offset(sequence_ % grads.groups, head_, lead_ + query + row);
      std::transform(to, to + tile.keys, grad_scores_ + row * tile.keys, to, std::plus());
    }
  }

  void add_relative_gradients(const AttentionGradients& grads, const ScoreTile& tile,
                              int64_t query) const {
    RelativeGradients to = grads.relative;
    to.positions += sequence_ % grads.groups * args_.relative.positions.rows * width_;
    relative_terms_backward(args_.relative, place_of(tile, query), grad_scores_, args_.scale,
                            args_.range_scaled, to);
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
  int64_t lead_;  // The first query's position.
  bool as_integers_;
  // Those of the present tile.
  SharedOperand q_;
  SharedOperand k_;
  SharedOperand v_;
  // Each holds a tile, [queries, keys].
  float* scores_;
  float* grad_scores_;
  float* rounded_;  // In the operands' dtype.
};

int64_t sequence_count(const Attention& args) {
  return std::ssize(args.query_offsets) - 1;
}

// The multiply-adds of q k^T.
int64_t score_work(const Attention& args) {
  int64_t scores = 0;
  for (int64_t i = 0; i < sequence_count(args); ++i) {
    scores += args.band.pairs(args.query_offsets[i + 1] - args.query_offsets[i],
                              args.key_offsets[i + 1] - args.key_offsets[i]);
  }
  return scores * args.q.cols;
}

}  // namespace

void attention(const Attention& args, float* out) {
  Trace::record({"attention", to_string(args.q.dtype)}, 2 * score_work(args));
  parallel_for(sequence_count(args) * args.heads, [&](int64_t task) {
    Head(args, task / args.heads, task % args.heads).forward(out);
  });
}

void attention_backward(const Attention& args, const Operand& grad_out,
                        const AttentionGradients& grads) {
  Trace::record({"attention_backward", to_string(args.q.dtype)}, 4 * score_work(args));
  const int64_t sequences = sequence_count(args);
  parallel_for(grads.groups * args.heads, [&](int64_t task) {
    for (int64_t sequence = task / args.heads; sequence < sequences; sequence += grads.groups) {
      Head(args, sequence, task % args.heads).backward(grad_out, grads);
    }
  });
}

}  // namespace mezzo::kernels

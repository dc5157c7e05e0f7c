#pragma once

#include <algorithm>

#include "kernels/cuda/attention.h"
#include "kernels/cuda/tile.cuh"

// What attention's forward and backward kernels share: a block's place, and its tiles of scores.
namespace mezzo::kernels::cuda {

// A block takes one tile of the queries or keys of one head of one sequence, and one part of the
// head's columns in what it writes.
struct AttentionGrid {
  Attention args;
  Dropout dropout;
  const int64_t* query_offsets;
  const int64_t* key_offsets;
  int64_t sequences;
  int64_t tiles = 0;
  int64_t parts = 0;

  AttentionGrid(Queue& queue, const Attention& attention)
      : args(attention),
        dropout(args.dropout),
        query_offsets(queue.upload(args.query_offsets)),
        key_offsets(std::equal(args.query_offsets.begin(), args.query_offsets.end(),
                               args.key_offsets.begin())
                        ? query_offsets
                        : queue.upload(args.key_offsets)),
        sequences(std::ssize(args.query_offsets) - 1) {}

  AttentionGrid over(std::span<const int64_t> offsets, int64_t columns) const {
    AttentionGrid grid = *this;
    for (int64_t i = 0; i < sequences; ++i) {
      grid.tiles = std::max(grid.tiles, blocks_for(offsets[i + 1] - offsets[i], kTile));
    }
    grid.parts = blocks_for(columns, kTile);
    return grid;
  }

  int64_t blocks() const { return sequences * args.heads * tiles * parts; }

  // For the Trace: those of one product of all queries with their keys.
  int64_t multiply_adds() const {
    int64_t pairs = 0;
    for (int64_t i = 0; i < sequences; ++i) {
      pairs += args.band.pairs(args.query_offsets[i + 1] - args.query_offsets[i],
                               args.key_offsets[i + 1] - args.key_offsets[i]);
    }
    return pairs * args.heads * args.head_dim;
  }
};

// Calls `body` with a value of the type that holds `dtype`.
template <class Body>
void with_element_type(Dtype dtype, const Body& body) {
  if (dtype == Dtype::fp32) {
    body(float{});
  } else if (dtype == Dtype::fp16) {
    body(__half{});
  } else {
    body(__nv_bfloat16{});
  }
}

// Queries and keys are numbered within their sequence.
template <class T>
struct Head {
  __device__ explicit Head(const AttentionGrid& grid)
      : args(grid.args),
        dropout(grid.dropout),
        column(blockIdx.x % grid.parts * kTile),
        start(blockIdx.x / grid.parts % grid.tiles * kTile),
        head(blockIdx.x / grid.parts / grid.tiles % args.heads),
        sequence(blockIdx.x / grid.parts / grid.tiles / args.heads),
        first_query(grid.query_offsets[sequence]),
        queries(grid.query_offsets[sequence + 1] - first_query),
        first_key(grid.key_offsets[sequence]),
        keys(grid.key_offsets[sequence + 1] - first_key),
        lead(args.band.lead(queries, keys)) {}

  // This head's columns of a matrix with a row for each query, each key or each distance.
  template <class U>
  __device__ Window<U> rows_of(U* data, int64_t first, int64_t rows) const {
    const int64_t width = args.heads * args.head_dim;
    return {data + first * width + head * args.head_dim, width, rows, args.head_dim};
  }
  __device__ Window<const T> by_query(const Source& x) const {
    return rows_of(static_cast<const T*>(x.data), first_query, queries);
  }
  __device__ Window<const T> by_key(const Source& x) const {
    return rows_of(static_cast<const T*>(x.data), first_key, keys);
  }
  __device__ Window<const T> positions() const {
    return rows_of(static_cast<const T*>(args.relative.positions.data), 0, args.relative.distances);
  }

  // Numbers the rows of the dropout mask, and of anything else with a value for each query and
  // head.
  __device__ int64_t row_of(int64_t query) const {
    return (first_query + query) * args.heads + head;
  }

  // The keys that a tile of queries meets, from the start of a tile.
  __device__ int64_t first_key_for(int64_t query) const {
    return args.band.first_key(lead + query) / kTile * kTile;
  }
  __device__ int64_t end_key_for(int64_t query) const {
    return args.band.end_key(lead + query + kTile - 1, keys);
  }

  __device__ bool sees(int64_t query, int64_t key) const {
    if (query >= queries || key < args.band.first_key(lead + query) ||
        key >= args.band.end_key(lead + query, keys)) {
      return false;
    }
    return args.keep == nullptr ||
           args.keep[args.keep_strides.offset(sequence, head, lead + query) + key];
  }

  __device__ int64_t bias_index(int64_t query, int64_t key) const {
    return args.bias_strides.offset(sequence, head, lead + query) + key;
  }

  __device__ bool has_relative_terms() const { return args.relative.queries.data != nullptr; }

  __device__ bool is_related(int64_t query, int64_t key) const {
    return query < queries && key < keys && least(lead + query, key) >= args.relative.first;
  }

  __device__ int64_t distance(int64_t query, int64_t key) const {
    return args.relative.origin + key - args.relative.step * (lead + query);
  }

  __device__ bool types_match(int64_t query, int64_t key) const {
    const int32_t a = args.relative.query_types[first_query + query];
    const int32_t b = args.relative.key_types[first_key + key];
    return a == b || a < 0 || b < 0;
  }

  // factor * a b^T over all of the head's columns, from these rows of each.
  __device__ __forceinline__ Tile dot(const Window<const T>& a, int64_t a_row,
                                      const Window<const T>& b, int64_t b_row, float factor) const {
    Tile sum{};
#pragma unroll 1
    for (int64_t first = 0; first < args.head_dim; first += kTile) {
      Multiplier<T>::of_block().template add<Form::ab_transposed>(a.at(a_row, first),
                                                                  b.at(b_row, first), factor, sum);
    }
    return sum;
  }

  // A tile of scores meets two or three tiles of distances. Each row picks its run from them.
  __device__ __forceinline__ void add_relative_terms(int64_t query, int64_t key,
                                                     Tile& scores) const {
    const RelativeTerms& terms = args.relative;
    const float factor = scale_of(terms.queries) * scale_of(terms.positions);
#pragma unroll 1
    for (int64_t near = distance(query + kTile - 1, key); near < distance(query, key + kTile);
         near += kTile) {
      const Tile by_distance = dot(by_query(terms.queries), query, positions(), near, factor);
      each_element([&](int r, int c) {
        const int64_t i = query + tile_row(r);
        const int64_t j = key + tile_column(c);
        if (i >= queries) return;
        const float term = pick(by_distance[r], distance(i, j) - near);
        if (is_related(i, j)) scores[r][c] += term;
      });
    }
    each_element([&](int r, int c) {
      const int64_t i = query + tile_row(r);
      const int64_t j = key + tile_column(c);
      if (!is_related(i, j)) return;
      scores[r][c] += load(terms.type_scores, 2 * row_of(i) + (types_match(i, j) ? 1 : 0)) *
                      scale_of(terms.type_scores);
    });
  }

  // Minus infinity where a query does not see a key.
  __device__ __forceinline__ Tile scores(int64_t query, int64_t key) const {
    Tile tile =
        dot(by_query(args.q), query, by_key(args.k), key, scale_of(args.q) * scale_of(args.k));
    if (has_relative_terms()) add_relative_terms(query, key, tile);
    const float bias_scale = scale_of(args.bias);
    each_element([&](int r, int c) {
      const int64_t i = query + tile_row(r);
      const int64_t j = key + tile_column(c);
      if (!sees(i, j)) {
        tile[r][c] = -kInfinity;
        return;
      }
      tile[r][c] *= args.scale;
      if (args.bias.data != nullptr) tile[r][c] += load(args.bias, bias_index(i, j)) * bias_scale;
      // A score that overflowed must not pass for a masked one.
      if (tile[r][c] == -kInfinity) tile[r][c] = kNan;
    });
    return tile;
  }

  __device__ __forceinline__ void drop(int64_t query, int64_t key, Tile& tile) const {
    each_element([&](int r, int c) {
      tile[r][c] *= dropout.factor(row_of(query + tile_row(r)), key + tile_column(c));
    });
  }

  // The range scale of probabilities after dropout.
  __device__ float weights_scale() const {
    return args.range_scaled ? range_scale(dropout.gain) : 1;
  }

  const Attention& args;
  const Dropout& dropout;
  int64_t column;  // Where this block's part of the head starts.
  int64_t start;   // Its first query or key.
  int64_t head;
  int64_t sequence;
  int64_t first_query;
  int64_t queries;
  int64_t first_key;
  int64_t keys;
  int64_t lead;  // The first query's position.
};

// Softmax a tile of keys at a time: weights are relative to the largest score so far.
struct RunningSoftmax {
  __device__ RunningSoftmax() {
    each_row([&](int r) { largest[r] = kLowest; });
  }

  // Turns the scores of the first `rows` rows into weights, and zeroes the others. Returns what to
  // multiply sums of earlier weights by.
  __device__ __forceinline__ RowValues advance(int64_t rows, Tile& tile) {
    RowValues shrink{};
    each_row([&](int r) {
      if (tile_row(r) >= rows) {
        tile[r] = {};
        return;
      }
      const float now = fmaxf(largest[r], over_warp<Max>(fmaxf(tile[r][0], tile[r][1])));
      shrink[r] = expf(largest[r] - now);
      largest[r] = now;
      tile[r] = {expf(tile[r][0] - now), expf(tile[r][1] - now)};
      own_total[r] = own_total[r] * shrink[r] + tile[r][0] + tile[r][1];
    });
    return shrink;
  }

  // One over a row's total, or 0 if it saw no key. Every lane must call it.
  __device__ float normalizer(int r) const {
    const float total = over_warp<Sum>(own_total[r]);
    return total == 0 ? 0 : 1 / total;
  }

  // Finite, so that a row with nothing but masked scores gets weights of 0 and no NaN.
  static constexpr float kLowest = std::numeric_limits<float>::lowest();

  RowValues largest;
  RowValues own_total{};  // Of this lane's columns.
};

}  // namespace mezzo::kernels::cuda

#pragma once

#include <algorithm>

#include "kernels/cuda/attention.h"
#include "kernels/cuda/tile.cuh"

// What attention's forward and backward kernels share: a block's place, and its tiles of scores.
namespace mezzo::kernels::cuda {

// A block takes one tile of the queries or keys of one head of one sequence, and one part of the
// head's columns in what it writes.
struct AttentionGrid {
  // Over these sequences' tiles.
  AttentionGrid(const Attention& attention, const Sequences& tiled)
      : args(attention),
        dropout(args.dropout),
        heads(static_cast<int>(args.heads)),
        head_dim(static_cast<int>(args.head_dim)),
        parts(static_cast<int>(blocks_for(head_dim, kTile))),
        before(static_cast<int>(least(args.band.before, kFar))),
        after(static_cast<int>(least(args.band.after, kFar))) {
    for (int64_t i = 0; i < sequences(); ++i) {
      const int64_t length = tiled.on_host[i + 1] - tiled.on_host[i];
      tiles = std::max(tiles, static_cast<int>(blocks_for(length, kTile)));
    }
  }

  int64_t sequences() const { return std::ssize(args.queries.on_host) - 1; }
  int64_t blocks() const { return sequences() * heads * tiles * parts; }

  // For the Trace: those of one product of all queries with their keys.
  int64_t multiply_adds() const {
    int64_t pairs = 0;
    for (int64_t i = 0; i < sequences(); ++i) {
      pairs += args.band.pairs(args.queries.on_host[i + 1] - args.queries.on_host[i],
                               args.keys.on_host[i + 1] - args.keys.on_host[i]);
    }
    return pairs * heads * head_dim;
  }

  // Positions are 32-bit, which halves their registers.
  static constexpr int64_t kFar = int64_t{1} << 30U;

  Attention args;
  Dropout dropout;
  int heads;
  int head_dim;
  int parts;
  int before;
  int after;
  int tiles = 0;
};

__device__ inline bool is_called_off(const bool* only_if) {
  return only_if != nullptr && !*only_if;
}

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

struct BlockPlace {
  // Every thread must call it. In shared memory, it has to be read again after each barrier. That
  // keeps the compiler from holding all that follows from it in registers, of which there are too
  // few.
  __device__ static const BlockPlace& shared(const AttentionGrid& grid) {
    __shared__ BlockPlace place;
    if (thread_index() == 0) {
      const Attention& args = grid.args;
      const auto block = static_cast<int>(blockIdx.x);
      place.column = block % grid.parts * kTile;
      place.start = block / grid.parts % grid.tiles * kTile;
      place.head = block / grid.parts / grid.tiles % grid.heads;
      place.sequence = block / grid.parts / grid.tiles / grid.heads;
      place.first_query = args.queries.offsets[place.sequence];
      place.queries = args.queries.length(place.sequence);
      place.first_key = args.keys.offsets[place.sequence];
      place.keys = args.keys.length(place.sequence);
      place.lead = static_cast<int>(args.band.lead(place.queries, place.keys));
    }
    __syncthreads();
    return place;
  }

  int column;  // Where this block's part of the head starts.
  int start;   // Its first query or key.
  int head;
  int sequence;
  int first_query;
  int queries;
  int first_key;
  int keys;
  int lead;  // The first query's position.
};

// Queries and keys are numbered within their sequence.
template <class T>
struct Head {
  __device__ explicit Head(const AttentionGrid& of_grid)
      : grid(of_grid), args(grid.args), own(BlockPlace::shared(grid)) {}

  // This head's columns of a matrix with a row for each query, each key or each distance.
  template <class U>
  __device__ Window<U> rows_of(U* data, int first, int rows) const {
    const int width = grid.heads * grid.head_dim;
    return {data + int64_t{first} * width + int64_t{own.head} * grid.head_dim, width, rows,
            grid.head_dim};
  }
  __device__ Window<const T> by_query(const Source& x) const {
    return rows_of(static_cast<const T*>(x.data), own.first_query, own.queries);
  }
  __device__ Window<const T> by_key(const Source& x) const {
    return rows_of(static_cast<const T*>(x.data), own.first_key, own.keys);
  }
  template <class U>
  __device__ Window<U> by_distance(U* data) const {
    return rows_of(data, 0, static_cast<int>(args.relative.distances));
  }
  __device__ Window<const T> positions() const {
    return by_distance(static_cast<const T*>(args.relative.positions.data));
  }

  // Numbers the rows of the dropout mask, and of anything else with a value for each query and
  // head.
  __device__ int64_t row_of(int query) const {
    return int64_t{own.first_query + query} * grid.heads + own.head;
  }

  // The keys that a tile of queries meets, from the start of a tile.
  __device__ int first_key_for(int query) const {
    return std::max(own.lead + query - grid.before, 0) / kTile * kTile;
  }
  __device__ int end_key_for(int query) const {
    return std::min(own.lead + query + kTile + grid.after, int{own.keys});
  }

  __device__ bool sees(int query, int key) const {
    const int ahead = key - (own.lead + query);
    if (query >= own.queries || key >= own.keys || ahead < -grid.before || ahead > grid.after)
      return false;
    return args.keep == nullptr ||
           args.keep[args.keep_strides.offset(own.sequence, own.head, own.lead + query) + key];
  }

  __device__ int64_t bias_index(int query, int key) const {
    return args.bias_strides.offset(own.sequence, own.head, own.lead + query) + key;
  }

  __device__ bool has_relative_terms() const { return args.relative.queries.data != nullptr; }

  __device__ bool is_related(int query, int key) const {
    return query < own.queries && key < own.keys &&
           least(own.lead + query, key) >= args.relative.first;
  }

  __device__ int distance(int query, int key) const {
    return static_cast<int>(args.relative.origin + key - args.relative.step * (own.lead + query));
  }

  __device__ bool types_match(int query, int key) const {
    const int32_t a = args.relative.query_types[own.first_query + query];
    const int32_t b = args.relative.key_types[own.first_key + key];
    return a == b || a < 0 || b < 0;
  }

  // factor * a b^T over all of the head's columns, from these rows of each.
  __device__ __forceinline__ Tile dot(const Window<const T>& a, int a_row, const Window<const T>& b,
                                      int b_row, float factor) const {
    Tile sum{};
#pragma unroll 1
    for (int first = 0; first < grid.head_dim; first += kTile) {
      Multiplier<T>::of_block().template add<Form::ab_transposed>(a.at(a_row, first),
                                                                  b.at(b_row, first), factor, sum);
    }
    return sum;
  }

  // A tile of scores meets two or three tiles of distances. Each row picks its run from them.
  __device__ __forceinline__ void add_relative_terms(int query, int key, Tile& scores) const {
    const RelativeTerms& terms = args.relative;
    const float factor = scale_of(terms.queries) * scale_of(terms.positions);
#pragma unroll 1
    for (int near = distance(query + kTile - 1, key); near < distance(query, key + kTile);
         near += kTile) {
      const Tile near_terms = dot(by_query(terms.queries), query, positions(), near, factor);
      each_element([&](int r, int c) {
        const int i = query + tile_row(r);
        const int j = key + tile_column(c);
        if (i >= own.queries) return;
        const float term = pick(near_terms[r], distance(i, j) - near);
        if (is_related(i, j)) scores[r][c] += term;
      });
    }
    each_element([&](int r, int c) {
      const int i = query + tile_row(r);
      const int j = key + tile_column(c);
      if (!is_related(i, j)) return;
      scores[r][c] += load(terms.type_scores, 2 * row_of(i) + (types_match(i, j) ? 1 : 0)) *
                      scale_of(terms.type_scores);
    });
  }

  // Minus infinity where a query does not see a key.
  __device__ __forceinline__ Tile scores(int query, int key) const {
    Tile tile =
        dot(by_query(args.q), query, by_key(args.k), key, scale_of(args.q) * scale_of(args.k));
    if (has_relative_terms()) add_relative_terms(query, key, tile);
    const float bias_scale = scale_of(args.bias);
    each_element([&](int r, int c) {
      const int i = query + tile_row(r);
      const int j = key + tile_column(c);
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

  __device__ __forceinline__ void drop(int query, int key, Tile& tile) const {
    each_element([&](int r, int c) {
      tile[r][c] *= grid.dropout.factor(row_of(query + tile_row(r)), key + tile_column(c));
    });
  }

  // The range scale of probabilities after dropout.
  __device__ float weights_scale() const {
    return args.range_scaled ? range_scale(grid.dropout.gain) : 1;
  }

  const AttentionGrid& grid;
  const Attention& args;
  const BlockPlace& own;
};

// Softmax a tile of keys at a time: weights are relative to the largest score so far.
struct RunningSoftmax {
  __device__ RunningSoftmax() {
    each_row([&](int r) { largest[r] = kLowest; });
  }

  // Turns the scores of the first `rows` rows into weights, and zeroes the others. Returns what to
  // multiply sums of earlier weights by.
  __device__ __forceinline__ RowValues advance(int rows, Tile& tile) {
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

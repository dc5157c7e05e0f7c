// With p the probabilities and g their gradient, that of the scores is p * (g - sum(p * g)). That
// sum is the product of a head's output with its gradient. One kernel finds it, and a second then
// needs only a tile at a time.

#include "kernels/cuda/attention.h"

#include "kernels/cuda/attention_head.cuh"

namespace mezzo::kernels::cuda {
namespace {

struct HeadProducts {
  Source out;
  Source grad_out;
  int64_t rows;  // A row is one head of one query.
  int64_t head_dim;
  float* products;
  float* grad_q;  // To be cleared.
  const bool* only_if;
};

// A warp takes a row.
__global__ void __launch_bounds__(kThreads) multiply_heads(HeadProducts args) {
  const int64_t row = int64_t{blockIdx.x} * kWarps + warp_index();
  if (row >= args.rows || is_called_off(args.only_if)) return;
  float sum = 0;
  for (int64_t i = row * args.head_dim + lane_index(); i < (row + 1) * args.head_dim; i += kLanes) {
    sum += load(args.out, i) * load(args.grad_out, i);
    args.grad_q[i] = 0;
  }
  sum = over_warp<Sum>(sum) * (scale_of(args.out) * scale_of(args.grad_out));
  if (lane_index() == 0) args.products[row] = sum;
}

struct Differentiating {
  AttentionGrid grid;
  Source grad_out;
  const RowSoftmax* rows;       // [query tokens, heads]
  const float* mean_gradients;  // The same: sum(p * g).
  AttentionGradients grads;
};

__device__ __forceinline__ void write(const Tile& tile, const Window<float>& to) {
  each_element([&](int r, int c) {
    if (to.has(tile_row(r), tile_column(c))) to(tile_row(r), tile_column(c)) = tile[r][c];
  });
}

// to += factor * a b, where other blocks add too.
template <Form How, class T>
__device__ __forceinline__ void add_shared(const Rounded& a, const Window<const T>& b, float factor,
                                           const Window<float>& to) {
  Tile sum{};
  Multiplier<T>::of_block().template add<How>(a, b, factor, sum);
  each_element([&](int r, int c) {
    if (to.has(tile_row(r), tile_column(c))) atomicAdd(&to(tile_row(r), tile_column(c)), sum[r][c]);
  });
}

// Each tile of score gradients has a range scale of its own.
__device__ __forceinline__ float range_scale_of(const Tile& tile) {
  float largest = 0;
  each_element([&](int r, int c) { largest = fmaxf(largest, fabsf(tile[r][c])); });
  return range_scale(over_block<Max, kTileWarps>(largest));
}

template <class T>
__device__ __forceinline__ void add_type_gradients(const Head<T>& head, float* to, int query,
                                                   int key, const Tile& grad_scores) {
  each_row([&](int r) {
    const int i = query + tile_row(r);
    if (i >= head.own.queries) return;
    float differing = 0;
    float matching = 0;
#pragma unroll
    for (int c = 0; c < kOwnColumns; ++c) {
      const int j = key + tile_column(c);
      if (!head.is_related(i, j)) continue;
      const bool match = head.types_match(i, j);
      differing += match ? 0 : grad_scores[r][c];
      matching += match ? grad_scores[r][c] : 0;
    }
    differing = over_warp<Sum>(differing);
    matching = over_warp<Sum>(matching);
    if (lane_index() >= 2) return;
    atomicAdd(to + 2 * head.row_of(i) + lane_index(),
              (lane_index() == 0 ? differing : matching) * head.args.scale);
  });
}

// The reverse of Head::add_relative_terms: each row's run goes back among the distances.
template <class T>
__device__ __forceinline__ void add_position_gradients(const Head<T>& head,
                                                       const AttentionGradients& grads, int query,
                                                       int key, const Tile& grad_scores,
                                                       float scale) {
  const RelativeTerms& terms = head.args.relative;
  const float factor = scale * head.args.scale;
#pragma unroll 1
  for (int near = head.distance(query + kTile - 1, key); near < head.distance(query, key + kTile);
       near += kTile) {
    Tile by_distance{};
    each_element([&](int r, int c) {
      const int i = query + tile_row(r);
      if (i >= head.own.queries) return;
      const int in_tile = near + tile_column(c) - head.distance(i, key);
      const float g = pick(grad_scores[r], in_tile);
      if (head.is_related(i, key + in_tile)) by_distance[r][c] = g;
    });
    const Rounded rounded{by_distance, 1 / scale};
    add_shared<Form::ab>(
        rounded, head.positions().at(near, head.own.column), factor * scale_of(terms.positions),
        head.rows_of(grads.relative_queries, head.own.first_query, head.own.queries)
            .at(query, head.own.column));
    add_shared<Form::a_transposed_b>(rounded,
                                     head.by_query(terms.queries).at(query, head.own.column),
                                     factor * scale_of(terms.queries),
                                     head.by_distance(grads.positions).at(near, head.own.column));
  }
}

// A block takes a tile of keys.
template <class T>
__global__ void __launch_bounds__(kTileThreads, 1) differentiate(Differentiating given) {
  if (is_called_off(given.grid.args.only_if)) return;
  const Head<T> head(given.grid);
  const Attention& args = head.args;
  const AttentionGradients& grads = given.grads;
  const int key = head.own.start;
  if (key >= head.own.keys) return;
  Multiplier<T>& multiplier = Multiplier<T>::of_block();
  const bool is_first_part = head.own.column == 0;

  Tile grad_k{};
  Tile grad_v{};
  for (int query = 0; query < head.own.queries; query += kTile) {
    if (key < head.first_key_for(query) || key >= head.end_key_for(query)) continue;
    Tile weights = head.scores(query, key);
    Tile grad_scores = head.dot(head.by_query(given.grad_out), query, head.by_key(args.v), key,
                                scale_of(given.grad_out) * scale_of(args.v));
    head.drop(query, key, grad_scores);
    each_element([&](int r, int c) {
      const int i = query + tile_row(r);
      const int j = key + tile_column(c);
      const RowSoftmax row = i < head.own.queries ? given.rows[head.row_of(i)] : RowSoftmax{};
      const float mean = i < head.own.queries ? given.mean_gradients[head.row_of(i)] : 0;
      weights[r][c] = expf(weights[r][c] - row.largest) * row.normalizer;
      grad_scores[r][c] = weights[r][c] * (grad_scores[r][c] - mean);
      if (grads.bias != nullptr && is_first_part && head.sees(i, j)) {
        atomicAdd(grads.bias + head.bias_index(i, j), grad_scores[r][c]);
      }
    });

    head.drop(query, key, weights);
    multiplier.template add<Form::a_transposed_b>(
        Rounded{weights, 1 / head.weights_scale()},
        head.by_query(given.grad_out).at(query, head.own.column),
        head.weights_scale() * scale_of(given.grad_out), grad_v);

    const float scale = args.range_scaled ? range_scale_of(grad_scores) : 1;
    const Rounded rounded{grad_scores, 1 / scale};
    multiplier.template add<Form::a_transposed_b>(rounded,
                                                  head.by_query(args.q).at(query, head.own.column),
                                                  scale * scale_of(args.q) * args.scale, grad_k);
    add_shared<Form::ab>(
        rounded, head.by_key(args.k).at(key, head.own.column),
        scale * scale_of(args.k) * args.scale,
        head.rows_of(grads.q, head.own.first_query, head.own.queries).at(query, head.own.column));

    if (!head.has_relative_terms()) continue;
    if (is_first_part) add_type_gradients(head, grads.type_scores, query, key, grad_scores);
    add_position_gradients(head, grads, query, key, grad_scores, scale);
  }
  write(grad_k, head.rows_of(grads.k, head.own.first_key, head.own.keys).at(key, head.own.column));
  write(grad_v, head.rows_of(grads.v, head.own.first_key, head.own.keys).at(key, head.own.column));
}

}  // namespace

void attention_backward(Queue& queue, const Attention& args, Source out, const RowSoftmax* rows,
                        Source grad_out, const AttentionGradients& grads) {
  const AttentionGrid grid(args, args.keys);
  const int64_t count = args.queries.on_host.back() * args.heads;
  auto* means = static_cast<float*>(queue.scratch(count * sizeof(float)));
  const char* name = "attention_backward";
  Trace::record({name, "cuda"}, 4 * grid.multiply_adds());
  launch(queue, name, multiply_heads, blocks_for(count, kWarps),
         {out, grad_out, count, args.head_dim, means, grads.q, args.only_if});
  with_element_type(args.q.dtype, [&]<class T>(T /*element*/) {
    launch(queue, name, differentiate<T>, grid.blocks(), {grid, grad_out, rows, means, grads},
           kTileThreads);
  });
}

}  // namespace mezzo::kernels::cuda

// With p the probabilities and g their gradient, that of the scores is p * (g - sum(p * g)). One
// kernel finds each row's softmax and that sum, and a second then needs only a tile at a time.

#include "kernels/cuda/attention.h"

#include "kernels/cuda/attention_head.cuh"

namespace mezzo::kernels::cuda {
namespace {

struct RowSummary {
  float largest;
  float normalizer;
  float mean_gradient;  // sum(p * g)
};

struct Differentiating {
  AttentionGrid grid;
  Source grad_out;
  RowSummary* rows;  // [query tokens, heads]
  AttentionGradients grads;
};

template <class T>
__device__ __forceinline__ Tile probability_gradient(const Head<T>& head, const Source& grad_out,
                                                     int64_t query, int64_t key) {
  Tile g = head.dot(head.by_query(grad_out), query, head.by_key(head.args.v), key,
                    scale_of(grad_out) * scale_of(head.args.v));
  head.drop(query, key, g);
  return g;
}

// A block takes a tile of queries.
template <class T>
__global__ void __launch_bounds__(kThreads) summarize_rows(Differentiating given) {
  const Head<T> head(given.grid);
  const int64_t query = head.start;
  if (query >= head.queries) return;

  RunningSoftmax softmax;
  RowValues weighted{};
  for (int64_t key = head.first_key_for(query); key < head.end_key_for(query); key += kTile) {
    Tile weights = head.scores(query, key);
    const RowValues shrink = softmax.advance(head.queries - query, weights);
    const Tile g = probability_gradient(head, given.grad_out, query, key);
    each_row([&](int r) { weighted[r] *= shrink[r]; });
    each_element([&](int r, int c) { weighted[r] += weights[r][c] * g[r][c]; });
  }
  each_row([&](int r) {
    if (query + tile_row(r) >= head.queries) return;
    const float normalizer = softmax.normalizer(r);
    const RowSummary row{softmax.largest[r], normalizer, over_warp<Sum>(weighted[r]) * normalizer};
    if (lane_index() == 0) given.rows[head.row_of(query + tile_row(r))] = row;
  });
}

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
  return range_scale(over_block<Max>(largest));
}

template <class T>
__device__ __forceinline__ void add_type_gradients(const Head<T>& head, float* to, int64_t query,
                                                   int64_t key, const Tile& grad_scores) {
  each_row([&](int r) {
    const int64_t i = query + tile_row(r);
    if (i >= head.queries) return;
    float differing = 0;
    float matching = 0;
#pragma unroll
    for (int c = 0; c < kOwnColumns; ++c) {
      const int64_t j = key + tile_column(c);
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
                                                       const AttentionGradients& grads,
                                                       int64_t query, int64_t key,
                                                       const Tile& grad_scores, float scale) {
  const RelativeTerms& terms = head.args.relative;
  const float factor = scale * head.args.scale;
#pragma unroll 1
  for (int64_t near = head.distance(query + kTile - 1, key);
       near < head.distance(query, key + kTile); near += kTile) {
    Tile by_distance{};
    each_element([&](int r, int c) {
      const int64_t i = query + tile_row(r);
      if (i >= head.queries) return;
      const int64_t in_tile = near + tile_column(c) - head.distance(i, key);
      const float g = pick(grad_scores[r], in_tile);
      if (head.is_related(i, key + in_tile)) by_distance[r][c] = g;
    });
    const Rounded rounded{by_distance, 1 / scale};
    add_shared<Form::ab>(rounded, head.positions().at(near, head.column),
                         factor * scale_of(terms.positions),
                         head.rows_of(grads.relative_queries, head.first_query, head.queries)
                             .at(query, head.column));
    add_shared<Form::a_transposed_b>(
        rounded, head.by_query(terms.queries).at(query, head.column),
        factor * scale_of(terms.queries),
        head.rows_of(grads.positions, 0, terms.distances).at(near, head.column));
  }
}

// A block takes a tile of keys.
template <class T>
__global__ void __launch_bounds__(kThreads) differentiate(Differentiating given) {
  const Head<T> head(given.grid);
  const Attention& args = head.args;
  const AttentionGradients& grads = given.grads;
  const int64_t key = head.start;
  if (key >= head.keys) return;
  Multiplier<T>& multiplier = Multiplier<T>::of_block();
  const bool is_first_part = head.column == 0;

  Tile grad_k{};
  Tile grad_v{};
  for (int64_t query = 0; query < head.queries; query += kTile) {
    if (key < head.first_key_for(query) || key >= head.end_key_for(query)) continue;
    Tile weights = head.scores(query, key);
    Tile grad_scores = probability_gradient(head, given.grad_out, query, key);
    each_element([&](int r, int c) {
      const int64_t i = query + tile_row(r);
      const int64_t j = key + tile_column(c);
      const RowSummary row = i < head.queries ? given.rows[head.row_of(i)] : RowSummary{};
      weights[r][c] = expf(weights[r][c] - row.largest) * row.normalizer;
      grad_scores[r][c] = weights[r][c] * (grad_scores[r][c] - row.mean_gradient);
      if (grads.bias != nullptr && is_first_part && head.sees(i, j)) {
        atomicAdd(grads.bias + head.bias_index(i, j), grad_scores[r][c]);
      }
    });

    head.drop(query, key, weights);
    multiplier.template add<Form::a_transposed_b>(
        Rounded{weights, 1 / head.weights_scale()},
        head.by_query(given.grad_out).at(query, head.column),
        head.weights_scale() * scale_of(given.grad_out), grad_v);

    const float scale = args.range_scaled ? range_scale_of(grad_scores) : 1;
    const Rounded rounded{grad_scores, 1 / scale};
    multiplier.template add<Form::a_transposed_b>(rounded,
                                                  head.by_query(args.q).at(query, head.column),
                                                  scale * scale_of(args.q) * args.scale, grad_k);
    add_shared<Form::ab>(
        rounded, head.by_key(args.k).at(key, head.column), scale * scale_of(args.k) * args.scale,
        head.rows_of(grads.q, head.first_query, head.queries).at(query, head.column));

    if (!head.has_relative_terms()) continue;
    if (is_first_part) add_type_gradients(head, grads.type_scores, query, key, grad_scores);
    add_position_gradients(head, grads, query, key, grad_scores, scale);
  }
  write(grad_k, head.rows_of(grads.k, head.first_key, head.keys).at(key, head.column));
  write(grad_v, head.rows_of(grads.v, head.first_key, head.keys).at(key, head.column));
}

}  // namespace

void attention_backward(Queue& queue, const Attention& args, Source grad_out,
                        const AttentionGradients& grads) {
  const AttentionGrid grid(queue, args);
  const AttentionGrid by_query = grid.over(args.query_offsets, 1);
  const AttentionGrid by_key = grid.over(args.key_offsets, args.head_dim);
  auto* rows = static_cast<RowSummary*>(
      queue.scratch(args.query_offsets.back() * args.heads * sizeof(RowSummary)));
  const char* name = "attention_backward";
  Trace::record({name, "cuda"}, 4 * grid.multiply_adds());
  with_element_type(args.q.dtype, [&]<class T>(T /*element*/) {
    launch(queue, name, summarize_rows<T>, by_query.blocks(), {by_query, grad_out, rows, grads});
    launch(queue, name, differentiate<T>, by_key.blocks(), {by_key, grad_out, rows, grads});
  });
}

}  // namespace mezzo::kernels::cuda

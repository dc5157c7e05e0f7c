#include "kernels/cuda/attention.h"

#include "kernels/cuda/attention_head.cuh"

namespace mezzo::kernels::cuda {
namespace {

struct Attending {
  AttentionGrid grid;
  float* out;
};

// A block takes a tile of queries.
template <class T>
__global__ void __launch_bounds__(kThreads) attend(Attending given) {
  const Head<T> head(given.grid);
  const int64_t query = head.start;
  if (query >= head.queries) return;
  const float scale = head.weights_scale();

  RunningSoftmax softmax;
  Tile sum{};
  for (int64_t key = head.first_key_for(query); key < head.end_key_for(query); key += kTile) {
    Tile weights = head.scores(query, key);
    const RowValues shrink = softmax.advance(head.queries - query, weights);
    each_element([&](int r, int c) { sum[r][c] *= shrink[r]; });
    head.drop(query, key, weights);
    Multiplier<T>::of_block().template add<Form::ab>(
        Rounded{weights, 1 / scale}, head.by_key(head.args.v).at(key, head.column), scale, sum);
  }

  const Window<float> out =
      head.rows_of(given.out, head.first_query, head.queries).at(query, head.column);
  each_row([&](int r) {
    if (query + tile_row(r) >= head.queries) return;
    const float normalizer = softmax.normalizer(r);
#pragma unroll
    for (int c = 0; c < kOwnColumns; ++c) {
      if (!out.has(tile_row(r), tile_column(c))) continue;
      out(tile_row(r), tile_column(c)) = sum[r][c] * normalizer * scale_of(head.args.v);
    }
  });
}

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it.
void attention(Queue& queue, const Attention& args, float* out) {
  const AttentionGrid grid = AttentionGrid(queue, args).over(args.query_offsets, args.head_dim);
  Trace::record({"attention", "cuda"}, 2 * grid.multiply_adds());
  with_element_type(args.q.dtype, [&]<class T>(T /*element*/) {
    launch(queue, "attention", attend<T>, grid.blocks(), {grid, out});
  });
}

}  // namespace mezzo::kernels::cuda

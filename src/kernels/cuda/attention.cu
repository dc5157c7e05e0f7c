#include "kernels/cuda/attention.h"

#include "kernels/cuda/attention_head.cuh"

namespace mezzo::kernels::cuda {
namespace {

struct Attending {
  AttentionGrid grid;
  float* out;
  RowSoftmax* rows;
  Target at_scale_of_v;
};

// A block takes a tile of queries.
template <class T>
__global__ void __launch_bounds__(kTileThreads, 1) attend(Attending given) {
  if (is_called_off(given.grid.args.only_if)) return;
  const Head<T> head(given.grid);
  const int query = head.own.start;
  if (query >= head.own.queries) return;
  const float scale = head.weights_scale();

  RunningSoftmax softmax;
  Tile sum{};
  for (int key = head.first_key_for(query); key < head.end_key_for(query); key += kTile) {
    Tile weights = head.scores(query, key);
    const RowValues shrink = softmax.advance(head.own.queries - query, weights);
    each_element([&](int r, int c) { sum[r][c] *= shrink[r]; });
    head.drop(query, key, weights);
    Multiplier<T>::of_block().template add<Form::ab>(
        Rounded{weights, 1 / scale}, head.by_key(head.args.v).at(key, head.own.column), scale, sum);
  }

  const Window<float> out =
      head.rows_of(given.out, head.own.first_query, head.own.queries).at(query, head.own.column);
  each_row([&](int r) {
    if (query + tile_row(r) >= head.own.queries) return;
    const float normalizer = softmax.normalizer(r);
    if (head.own.column == 0 && lane_index() == 0) {
      given.rows[head.row_of(query + tile_row(r))] = {softmax.largest[r], normalizer};
    }
#pragma unroll
    for (int c = 0; c < kOwnColumns; ++c) {
      if (!out.has(tile_row(r), tile_column(c))) continue;
      float& value = out(tile_row(r), tile_column(c));
      value = sum[r][c] * normalizer * scale_of(head.args.v);
      if (given.at_scale_of_v.data == nullptr) continue;
      store(sum[r][c] * normalizer, given.at_scale_of_v, &value - given.out);
    }
  });
}

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it.
void attention(Queue& queue, const Attention& args, float* out, RowSoftmax* rows,
               Target at_scale_of_v) {
  const AttentionGrid grid(args, args.queries);
  Trace::record({"attention", "cuda"}, 2 * grid.multiply_adds());
  with_element_type(args.q.dtype, [&]<class T>(T /*element*/) {
    launch(queue, "attention", attend<T>, grid.blocks(), {grid, out, rows, at_scale_of_v},
           kTileThreads);
  });
}

}  // namespace mezzo::kernels::cuda

#include "kernels/cpu/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/dropout-inl.h"
#include "kernels/cpu/exp-inl.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

// Applies the scale, bias and mask to one row. Returns whether any key is kept.
template <class T>
bool prepare_row(const ScoreTile& tile, int64_t query, float* row) {
  const Vec scale = splat(tile.scale);
  if (tile.bias.data == nullptr) {
    for_each_vector(tile.keys,
                    [&](int64_t i, auto n) { store(load(row + i, n) * scale, row + i, n); });
  } else {
    const T* bias = static_cast<const T*>(tile.bias.data) + query * tile.bias.row_stride;
    const Vec bias_scale = splat(tile.bias.scale);
    for_each_vector(tile.keys, [&](int64_t i, auto n) {
      store(hn::MulAdd(load(row + i, n), scale, load(bias + i, n) * bias_scale), row + i, n);
    });
  }
  const int64_t position = tile.first_query + query - tile.first_key;  // Among the tile's keys.
  const int64_t begin = tile.band.first_key(position);
  const int64_t end = tile.band.end_key(position, tile.keys);
  std::fill(row, row + begin, kMasked);
  std::fill(row + end, row + tile.keys, kMasked);
  if (tile.keep == nullptr) return true;
  const bool* keep = tile.keep + query * tile.keep_stride;
  std::transform(row, row + tile.keys, keep, row,
                 [](float score, bool kept) { return kept ? score : kMasked; });
  return std::find(keep + begin, keep + end, true) != keep + end;
}

struct Exponentials {
  float maximum;
  float sum;
};

// Replaces a row by exp(row - maximum).
Exponentials exponentiate_row(float* row, int64_t size) {
  Vec maxima = splat(kMasked);
  for_each_vector(size, [&](int64_t i, auto n) {
    maxima = hn::Max(first_lanes(load(row + i, n), n, kMasked), maxima);
  });
  const Vec maximum = hn::MaxOfLanes(kFloats, maxima);
  Vec total = splat(0);
  for_each_vector(size, [&](int64_t i, auto n) {
    const Vec e = first_lanes(exp_nonpositive(load(row + i, n) - maximum), n);
    store(e, row + i, n);
    total += e;
  });
  return {hn::GetLane(maximum), hn::ReduceSum(kFloats, total)};
}

void softmax(const ScoreTile& tile, const Narrowed& weights) {
  trace("softmax");
  with_type(weights.dtype, [&]<class T>() {
    const Vec weight_factor = splat(1 / weights.scale);
    for (int64_t query = 0; query < tile.queries; ++query) {
      float* row = tile.scores + query * tile.keys;
      T* out = static_cast<T*>(weights.data) + query * tile.keys;
      Vec normalizer = splat(0);
      if (prepare_row<T>(tile, query, row)) {
        normalizer = splat(1 / exponentiate_row(row, tile.keys).sum);
      } else {
        std::fill_n(row, tile.keys, 0.0F);
      }
      const RowDropout drop(tile.dropout, tile.dropout_row + query * tile.dropout_stride);
      for_each_vector(tile.keys, [&](int64_t i, auto n) {
        const Vec probability = load(row + i, n) * normalizer;
        store(probability, row + i, n);
        store(probability * drop.factor(tile.first_key + i) * weight_factor, out + i, n);
      });
    }
  });
}

void softmax_backward(const ScoreTile& tile, float* grad) {
  trace("softmax_backward");
  for (int64_t query = 0; query < tile.queries; ++query) {
    const float* probability = tile.scores + query * tile.keys;
    float* row = grad + query * tile.keys;
    const RowDropout drop(tile.dropout, tile.dropout_row + query * tile.dropout_stride);
    Vec total = splat(0);
    for_each_vector(tile.keys, [&](int64_t i, auto n) {
      const Vec g = load(row + i, n) * drop.factor(tile.first_key + i);
      store(g, row + i, n);
      total = hn::MulAdd(g, load(probability + i, n), total);
    });
    const Vec expected = hn::SumOfLanes(kFloats, total);
    for_each_vector(tile.keys, [&](int64_t i, auto n) {
      store((load(row + i, n) - expected) * load(probability + i, n), row + i, n);
    });
  }
}

void cross_entropy(float* logits, const int64_t* labels, int64_t rows, int64_t classes,
                   float* losses, const Narrowed& grad) {
  trace("cross_entropy");
  with_type(grad.dtype, [&]<class T>() {
    Chunks(rows, classes).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        float* row = logits + r * classes;
        const float labelled = row[labels[r]];
        const auto [maximum, sum] = exponentiate_row(row, classes);
        losses[r] = std::log(sum) + (maximum - labelled);
        if (grad.data == nullptr) continue;

        row[labels[r]] -= sum;
        const Vec factor = splat(1 / (sum * grad.scale));
        T* out = static_cast<T*>(grad.data) + r * classes;
        for_each_vector(classes,
                        [&](int64_t i, auto n) { store(load(row + i, n) * factor, out + i, n); });
      }
    });
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void softmax(const ScoreTile& tile, const Narrowed& weights) {
  MEZZO_DISPATCH(softmax)(tile, weights);
}

void softmax_backward(const ScoreTile& tile, float* grad) {
  MEZZO_DISPATCH(softmax_backward)(tile, grad);
}

void cross_entropy(float* logits, const int64_t* labels, int64_t rows, int64_t classes,
                   float* losses, const Narrowed& grad) {
  MEZZO_DISPATCH(cross_entropy)(logits, labels, rows, classes, losses, grad);
}

}  // namespace mezzo::kernels
#endif

#include "kernels/cpu/convert.h"

#include <atomic>

#include "kernels/cpu/column_sums.h"
#include "kernels/cpu/survey.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"
#include "kernels/lost_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

float abs_max(const float* x, int64_t size) {
  trace("abs_max");
  Maximum largest;
  Chunks(size, 1).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    largest.raise(largest_magnitude(x + begin, end - begin));
  });
  return largest.value();
}

// `sums` may be null, and so may out's data.
template <class T>
Extent narrow_tile(const float* x, int64_t rows, int64_t cols, const Narrowed& out,
                   const Tile& tile, float* sums) {
  const int64_t width = tile.right - tile.left;
  const int64_t ahead = distance_in_tile(width, cols);
  const Vec factor = splat(1 / out.scale);
  T* const to = static_cast<T*>(out.data);
  if (sums != nullptr) sums += tile.left;
  Surveyor surveyor(out, rows, cols, tile);
  Vec largest = splat(0);
  bool may_lose_a_row = false;
  for (int64_t row = tile.top; row < tile.bottom; ++row) {
    const int64_t start = row * cols + tile.left;
    Vec in_row = splat(0);
    for_each_vector(width, [&](int64_t i, auto n) {
      prefetch_ahead(x + start + i, ahead);
      const Vec value = load(x + start + i, n);
      in_row = hn::Max(hn::Abs(value), in_row);
      if (to != nullptr) {
        prefetch_ahead(to + start + i, ahead);
        store(value * factor, to + start + i, n);
      }
      if (sums != nullptr) add_to(value, sums + i, n);
    });
    largest = hn::Max(in_row, largest);
    may_lose_a_row |= hn::AllFalse(kFloats, in_row * factor >= splat(kLeastUsableFp16));
    surveyor.reach(row);
  }
  return {hn::ReduceMax(kFloats, largest), may_lose_a_row};
}

Extent narrow(const float* x, int64_t rows, int64_t cols, const Narrowed& out, float* column_sums) {
  trace("narrow");
  const Tiles tiles(rows, cols, out.survey != nullptr);
  ColumnSums sums(tiles.bands(), cols, column_sums);
  Maximum largest;
  std::atomic<bool> may_lose_a_row = false;
  with_type(out.dtype, [&]<class T>() {
    tiles.run([&](const Tile& tile) {
      const Extent found = narrow_tile<T>(x, rows, cols, out, tile, sums.of(tile.band));
      largest.raise(found.largest);
      if (found.may_lose_a_row) may_lose_a_row = true;
    });
  });
  sums.write_total();
  return {largest.value(), may_lose_a_row};
}

void widen(const Operand& x, float* out) {
  trace("widen");
  with_type(x.dtype, [&]<class T>() {
    Chunks(x.rows, x.cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* from = static_cast<const T*>(x.data) + row * x.row_stride;
        float* to = out + row * x.cols;
        const Vec scale = splat(x.scale);
        for_each_vector(x.cols,
                        [&](int64_t i, auto n) { store(load(from + i, n) * scale, to + i, n); });
      }
    });
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

float abs_max(const float* x, int64_t size) {
  return MEZZO_DISPATCH(abs_max)(x, size);
}

Extent narrow(const float* x, int64_t rows, int64_t cols, const Narrowed& out, float* column_sums) {
  return MEZZO_DISPATCH(narrow)(x, rows, cols, out, column_sums);
}

void widen(const Operand& x, float* out) {
  MEZZO_DISPATCH(widen)(x, out);
}

}  // namespace mezzo::kernels
#endif

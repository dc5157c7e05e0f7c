#include "kernels/cpu/convert.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "kernels/cpu/column_sums.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

float abs_max_of_run(const float* x, int64_t size) {
  // Four chains hide the latency of Max.
  Vec m0 = splat(0);
  Vec m1 = m0;
  Vec m2 = m0;
  Vec m3 = m0;
  for (; size >= 4 * kLanes; x += 4 * kLanes, size -= 4 * kLanes) {
    for (int64_t i = 0; i < 4 * kLanes; i += kLineFloats) prefetch_ahead(x + i);
    m0 = hn::Max(hn::Abs(load(x, Whole())), m0);
    m1 = hn::Max(hn::Abs(load(x + kLanes, Whole())), m1);
    m2 = hn::Max(hn::Abs(load(x + 2 * kLanes, Whole())), m2);
    m3 = hn::Max(hn::Abs(load(x + 3 * kLanes, Whole())), m3);
  }
  for_each_vector(size, [&](int64_t i, auto n) { m0 = hn::Max(hn::Abs(load(x + i, n)), m0); });
  return hn::ReduceMax(kFloats, hn::Max(hn::Max(m0, m1), hn::Max(m2, m3)));
}

float abs_max(const float* x, int64_t size) {
  trace("abs_max");
  const Chunks chunks(size, 1);
  if (chunks.count() <= 1) return abs_max_of_run(x, size);
  std::vector<float> maxima(chunks.count());
  chunks.run([&](int64_t chunk, int64_t begin, int64_t end) {
    maxima[chunk] = abs_max_of_run(x + begin, end - begin);
  });
  return std::ranges::max(maxima);
}

// to[0, size) = from[0, size) * factor
template <class From, class To>
void convert_run(const From* from, int64_t size, float factor, To* to) {
  for_each_vector(size, [&](int64_t i, auto n) {
    if constexpr (std::is_same_v<From, float>) prefetch_ahead(from + i);
    store(load(from + i, n) * splat(factor), to + i, n);
  });
}

void narrow(const float* x, int64_t rows, int64_t cols, const Narrowed& out, float* column_sums) {
  trace("narrow");
  const Chunks chunks(rows, cols);
  ColumnSums sums(chunks, cols, column_sums);
  with_type(out.dtype, [&]<class T>() {
    chunks.run([&](int64_t chunk, int64_t begin, int64_t end) {
      float* sum = sums.of(chunk);
      for (int64_t row = begin; row < end; ++row) {
        const float* from = x + row * cols;
        if (out.data != nullptr) {
          convert_run(from, cols, 1 / out.scale, static_cast<T*>(out.data) + row * cols);
        }
        if (sum != nullptr) {
          for_each_vector(cols, [&](int64_t i, auto n) { add_to(load(from + i, n), sum + i, n); });
        }
      }
    });
  });
  sums.write_total();
}

void widen(const Operand& x, float* out) {
  trace("widen");
  with_type(x.dtype, [&]<class T>() {
    Chunks(x.rows, x.cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* from = static_cast<const T*>(x.data) + row * x.row_stride;
        convert_run(from, x.cols, x.scale, out + row * x.cols);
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

void narrow(const float* x, int64_t rows, int64_t cols, const Narrowed& out, float* column_sums) {
  MEZZO_DISPATCH(narrow)(x, rows, cols, out, column_sums);
}

void widen(const Operand& x, float* out) {
  MEZZO_DISPATCH(widen)(x, out);
}

}  // namespace mezzo::kernels
#endif

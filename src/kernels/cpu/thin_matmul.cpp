#include "kernels/cpu/thin_matmul.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/thin_matmul.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// A tile's sums and a vector of each of its columns stay in registers.
constexpr int64_t kTileRows = kAvx512 ? 4 : 2;
constexpr int64_t kTileCols = 4;

// `a` is the widened operand. Columns past b's last repeat it, and are not written.
template <class T, int64_t kRows>
void dot_tile(const Product& product, const float* a, int64_t row, int64_t col) {
  const Operand& b = product.b;
  const int64_t depth = b.rows;
  const int64_t cols = std::min(kTileCols, b.cols - col);
  std::array<const T*, kTileCols> columns;
  for (int64_t j = 0; j < kTileCols; ++j) {
    columns[j] = static_cast<const T*>(b.data) + (col + std::min(j, cols - 1)) * b.col_stride;
  }

  std::array<Vec, kRows * kTileCols> sums;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kRows * kTileCols; ++i) sums[i] = splat(0);
  for_each_vector(depth, [&](int64_t k, auto n) {
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kTileCols; ++j) {
      hwy::Prefetch(columns[j] + kTileCols * b.col_stride + k);
      const Vec column = load(columns[j] + k, n);
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kRows; ++i) {
        Vec& sum = sums[i * kTileCols + j];
        sum = hn::MulAdd(load(a + (row + i) * depth + k, n), column, sum);
      }
    }
  });

  std::array<float, kRows * kTileCols> dots;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kRows * kTileCols; ++i) dots[i] = hn::ReduceSum(kFloats, sums[i]);
  for (int64_t i = 0; i < kRows; ++i) {
    float* to = product.c + (row + i) * product.c_stride + col;
    for (int64_t j = 0; j < cols; ++j) {
      to[j] = dots[i * kTileCols + j] * b.scale + (product.accumulate ? to[j] : 0) +
              (product.bias != nullptr ? product.bias[col + j] : 0);
    }
  }
}

void thin_matmul(const Product& product) {
  trace("thin_matmul");
  const int64_t rows = product.a.rows;
  thread_local std::vector<float> storage;
  storage.resize(std::max<size_t>(storage.size(), rows * product.a.cols));
  float* a = storage.data();
  widen(product.a, a);

  with_type(product.b.dtype, [&]<class T>() {
    const Chunks tiles(ceil_div(product.b.cols, kTileCols), kTileCols * product.b.rows);
    tiles.run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      for (int64_t col = begin * kTileCols; col < end * kTileCols; col += kTileCols) {
        int64_t row = 0;
        for (; row + kTileRows <= rows; row += kTileRows) {
          dot_tile<T, kTileRows>(product, a, row, col);
        }
        for (; row < rows; ++row) dot_tile<T, 1>(product, a, row, col);
      }
    });
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

bool is_thin(const Product& product) {
  const int64_t too_few_to_pack = product.is_integer() ? 8 : 16;
  // Each dot product ends in a sum across lanes, which a short one does not make up for.
  const int64_t max_rows = product.a.cols >= 256 ? too_few_to_pack : 4;
  return product.a.rows <= max_rows && product.a.col_stride == 1 && product.b.row_stride == 1;
}

void thin_matmul(const Product& product) {
  MEZZO_DISPATCH(thin_matmul)(product);
}

}  // namespace mezzo::kernels
#endif

#include "kernels/cpu/packed_matmul.h"

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/thin_matmul.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/packed_matmul.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// A tile of c stays in registers, a panel of a in L1, and a block of b in L2.
constexpr int64_t kTileRows = HWY_TARGET == HWY_AVX3 ? 12 : 6;
constexpr int64_t kTileCols = 2 * kLanes;
constexpr int64_t kDepth = 384;
constexpr int64_t kBlockRows = 48;
constexpr int64_t kBlockCols = 192;
constexpr int64_t kMinTaskRows = 2 * kBlockRows;  // Each task packs its own b.

// The panels of a: [rows][kDepth] if its rows are contiguous, else [panel][kDepth][kTileRows].
// Neither needs a transposition, since the tile loop reads a one number at a time.
template <class T>
void pack_rows(const Operand& a, float* packed) {
  const Vec scale = splat(a.scale);
  for (int64_t row = 0; row < a.rows; ++row) {
    const T* from = static_cast<const T*>(a.data) + row * a.row_stride;
    float* to = packed + row * kDepth;
    for_each_vector(a.cols,
                    [&](int64_t k, auto n) { store(load(from + k, n) * scale, to + k, Whole()); });
  }
  for (int64_t row = a.rows; row % kTileRows != 0; ++row)
    std::fill_n(packed + row * kDepth, a.cols, 0.0F);
}

template <class T>
void pack_columns(const Operand& a, float* packed) {
  const Vec scale = splat(a.scale);
  const int64_t rows = a.rows;
  for (int64_t k = 0; k < a.cols; ++k) {
    const T* from = static_cast<const T*>(a.data) + k * a.col_stride;
    hwy::Prefetch(from + 8 * a.col_stride);
    hwy::Prefetch(from + 8 * a.col_stride + rows - 1);
    for (int64_t row = 0; row < rows; row += kTileRows) {
      // Whole vectors spill into the next k, which overwrites them, or into the panel's padding.
      float* to = packed + row * (kDepth + kLanes) + k * kTileRows;
      for (int64_t i = 0; i < kTileRows; i += kLanes) {
        const int64_t left = std::max<int64_t>(rows - row - i, 0);
        const Vec v = left >= kLanes ? load(from + row + i, Whole()) : load(from + row + i, left);
        store(v * scale, to + i, Whole());
      }
    }
  }
}

// The panels of b: [panel][depth][kTileCols], padded with zeros.
template <class T>
void pack_b_rows(const Operand& b, float* packed) {
  const Vec scale = splat(b.scale);
  const int64_t depth = b.rows;
  for (int64_t k = 0; k < depth; ++k) {
    const T* from = static_cast<const T*>(b.data) + k * b.row_stride;
    const T* ahead = from + 4 * b.row_stride;
    for_each_vector(b.cols, [&](int64_t j, auto n) {
      hwy::Prefetch(ahead + j);
      float* to = packed + (j / kTileCols * depth + k) * kTileCols + j % kTileCols;
      store(load(from + j, n) * scale, to, Whole());
    });
  }
}

// Transposes 4 x 4 at a time, the size that every target shuffles cheaply.
template <class T>
void pack_b_columns(const Operand& b, float* packed) {
  const hn::FixedTag<float, 4> d;
  const int64_t depth = b.rows;
  const int64_t stride = b.col_stride;
  const auto scale = hn::Set(d, b.scale);
  const auto load4 = [&](const T* from) {
    return promote(d, hn::LoadU(hn::FixedTag<T, 4>(), from)) * scale;
  };
  for (int64_t j = 0; j < b.cols; j += 4) {
    const T* from = static_cast<const T*>(b.data) + j * stride;
    float* to = packed + j / kTileCols * depth * kTileCols + j % kTileCols;
    const int64_t cols = std::min<int64_t>(4, b.cols - j);
    int64_t k = 0;
    for (; cols == 4 && k + 4 <= depth; k += 4) {
      hwy::Prefetch(from + (4 + k / 4 % 4) * stride + k);
      const auto c0 = load4(from + k);
      const auto c1 = load4(from + stride + k);
      const auto c2 = load4(from + 2 * stride + k);
      const auto c3 = load4(from + 3 * stride + k);
      const auto low02 = hn::InterleaveLower(d, c0, c2);
      const auto low13 = hn::InterleaveLower(d, c1, c3);
      const auto high02 = hn::InterleaveUpper(d, c0, c2);
      const auto high13 = hn::InterleaveUpper(d, c1, c3);
      hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to + k * kTileCols);
      hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + (k + 1) * kTileCols);
      hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + (k + 2) * kTileCols);
      hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + (k + 3) * kTileCols);
    }
    for (; k < depth; ++k) {
      for (int64_t i = 0; i < cols; ++i) {
        to[k * kTileCols + i] = hn::GetLane(load(from + i * stride + k, 1)) * b.scale;
      }
    }
  }
}

void pack_b(const Operand& b, float* packed) {
  // Stale numbers in the padding would be harmless, but slow if they were subnormal.
  if (b.cols % kTileCols != 0) {
    std::fill_n(packed + b.cols / kTileCols * kTileCols * b.rows, b.rows * kTileCols, 0.0F);
  }
  with_type(b.dtype, [&]<class T>() {
    b.col_stride == 1 ? pack_b_rows<T>(b, packed) : pack_b_columns<T>(b, packed);
  });
}

// The part of c that some packed panels produce.
struct Destination {
  float* c;
  int64_t stride;
  int64_t rows;
  int64_t cols;
  bool accumulate;
  const float* bias;

  Destination at(int64_t row, int64_t col, int64_t max_rows, int64_t max_cols) const {
    return {c + row * stride + col,         stride,     std::min(max_rows, rows - row),
            std::min(max_cols, cols - col), accumulate, bias != nullptr ? bias + col : nullptr};
  }

  template <class Count>
  HWY_INLINE void write(Vec sum, int64_t row, int64_t col, Count n) const {
    float* to = c + row * stride + col;
    if (bias != nullptr) sum += load(bias + col, n);
    store(accumulate ? sum + load(to, n) : sum, to, n);
  }
};

// One tile of c from a panel of each operand; a(i, k) is a[i * kRowStride + k * kDepthStride].
template <int64_t kRowStride, int64_t kDepthStride>
HWY_INLINE void multiply_tile(const float* a, const float* b, int64_t depth,
                              const Destination& to) {
  for (int64_t i = 0; i < to.rows; ++i) hwy::Prefetch(to.c + i * to.stride + kTileCols - 1);

  std::array<Vec, 2 * kTileRows> sums;
  HWY_UNROLL(24)
  for (int64_t i = 0; i < 2 * kTileRows; ++i) sums[i] = splat(0);
  HWY_UNROLL(4)
  for (int64_t k = 0; k < depth; ++k) {
    const Vec left = hn::Load(kFloats, b + k * kTileCols);
    const Vec right = hn::Load(kFloats, b + k * kTileCols + kLanes);
    HWY_UNROLL(12)
    for (int64_t i = 0; i < kTileRows; ++i) {
      const Vec factor = splat(a[i * kRowStride + k * kDepthStride]);
      sums[2 * i] = hn::MulAdd(factor, left, sums[2 * i]);
      sums[2 * i + 1] = hn::MulAdd(factor, right, sums[2 * i + 1]);
    }
  }

  if (to.rows == kTileRows && to.cols == kTileCols) {
    HWY_UNROLL(24)
    for (int64_t i = 0; i < 2 * kTileRows; ++i) to.write(sums[i], i / 2, i % 2 * kLanes, Whole());
    return;
  }
  // Indexing `sums` at run time would move it out of the registers.
  std::array<float, kTileRows * kTileCols> edge;
  HWY_UNROLL(24)
  for (int64_t i = 0; i < 2 * kTileRows; ++i) store(sums[i], &edge[i * kLanes], Whole());
  for (int64_t i = 0; i < to.rows; ++i) {
    for_each_vector(to.cols, [&](int64_t j, auto n) {
      to.write(load(&edge[i * kTileCols + j], Whole()), i, j, n);
    });
  }
}

// Row i of a starts its panel at a + i * kPanelStride.
template <int64_t kRowStride, int64_t kDepthStride, int64_t kPanelStride>
HWY_NOINLINE void multiply_panels(const float* a, const float* b, int64_t depth,
                                  const Destination& to) {
  for (int64_t i = 0; i < to.rows; i += kTileRows) {
    for (int64_t j = 0; j < to.cols; j += kTileCols) {
      multiply_tile<kRowStride, kDepthStride>(a + i * kPanelStride, b + j * depth, depth,
                                              to.at(i, j, kTileRows, kTileCols));
    }
  }
}

// to = a b on this thread, for at most kBlockCols columns.
void multiply_strip(const Operand& a, const Operand& b, Destination to) {
  thread_local const auto packed_a = hwy::AllocateAligned<float>(kBlockRows * (kDepth + kLanes));
  thread_local const auto packed_b = hwy::AllocateAligned<float>(kDepth * kBlockCols);

  const int64_t step = ceil_div(a.cols, ceil_div(a.cols, kDepth));
  for (int64_t k = 0; k < a.cols; k += step) {
    const int64_t depth = std::min(step, a.cols - k);
    pack_b(b.block(k, 0, depth, b.cols), packed_b.get());
    for (int64_t row = 0; row < a.rows; row += kBlockRows) {
      const Destination block = to.at(row, 0, kBlockRows, kBlockCols);
      const Operand part = a.block(row, k, block.rows, depth);
      if (a.col_stride == 1) {
        with_type(a.dtype, [&]<class T>() { pack_rows<T>(part, packed_a.get()); });
        multiply_panels<kDepth, 1, kDepth>(packed_a.get(), packed_b.get(), depth, block);
      } else {
        with_type(a.dtype, [&]<class T>() { pack_columns<T>(part, packed_a.get()); });
        multiply_panels<1, kTileRows, kDepth + kLanes>(packed_a.get(), packed_b.get(), depth,
                                                       block);
      }
    }
    to.accumulate = true;
    to.bias = nullptr;
  }
}

// Rows are split only as far as it takes to give each thread the same number of tasks, or many.
int64_t task_rows(int64_t rows, int64_t strips) {
  const int64_t threads = thread_count();
  int64_t parts = 1;
  while (parts * strips % threads != 0 && parts * strips < 8 * threads &&
         rows / (parts + 1) >= kMinTaskRows) {
    ++parts;
  }
  return round_up(ceil_div(rows, parts), kTileRows);
}

void packed_matmul(const Product& product) {
  trace("packed_matmul");
  const Operand& a = product.a;
  const Operand& b = product.b;
  const Destination all{product.c, product.c_stride,   a.rows,
                        b.cols,    product.accumulate, product.bias};
  const int64_t strips = ceil_div(b.cols, kBlockCols);
  const int64_t cols = round_up(ceil_div(b.cols, strips), kTileCols);
  const int64_t rows = task_rows(a.rows, strips);
  parallel_for(strips * ceil_div(a.rows, rows), [&](int64_t task) {
    const int64_t row = task / strips * rows;
    const int64_t col = task % strips * cols;
    const Destination to = all.at(row, col, rows, cols);
    multiply_strip(a.block(row, 0, to.rows, a.cols), b.block(0, col, b.rows, to.cols), to);
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void packed_matmul(const Product& product) {
  is_thin(product) ? thin_matmul(product) : MEZZO_DISPATCH(packed_matmul)(product);
}

}  // namespace mezzo::kernels
#endif

// Widens blocks of the operands into the order that packed_matmul reads them in. Compiled once for
// each Highway target.

#if defined(MEZZO_KERNELS_CPU_PANELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_PANELS_INL_H
#undef MEZZO_KERNELS_CPU_PANELS_INL_H
#else
#define MEZZO_KERNELS_CPU_PANELS_INL_H
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/threads.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// A tile of c stays in registers. It is the product of a panel of each operand, and this shape
// takes the fewest loads for each multiply-add.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
inline constexpr int64_t kTileCols = kTileVectors * kLanes;

// A packed block of a is [kBlockRows, kDepth], and one of b is [kDepth, kBlockCols]. Both stay in
// L2.
inline constexpr int64_t kDepth = 256;
inline constexpr int64_t kBlockRows = 48;
inline constexpr int64_t kBlockCols = HWY_TARGET == HWY_AVX3 ? 384 : 256;

// A block of a keeps its order, since the tile loop reads it one number at a time: element (i, k)
// is at `i * kRow + k * kColumn`. Strides of an odd number of cache lines spread it over the sets.
struct ByRows {
  static constexpr int64_t kRow = kDepth + kLineFloats;
  static constexpr int64_t kColumn = 1;
};
struct ByColumns {
  static constexpr int64_t kRow = 1;
  static constexpr int64_t kColumn = kBlockRows;
};
inline constexpr int64_t kPackedA = std::max(kBlockRows * ByRows::kRow, kDepth* ByColumns::kColumn);

// `size` elements and then zeros, where `size` may be out of the range 1 to kLanes.
template <class T>
HWY_INLINE Vec load_up_to(const T* from, int64_t size) {
  return size >= kLanes ? load(from, Whole()) : load(from, std::max<int64_t>(size, 0));
}

// Operands come by value, so that the compiler knows that no store changes them.
template <class T>
HWY_NOINLINE void pack_a(ByRows /*order*/, const Operand a, float* packed) {
  const Vec scale = splat(a.scale);
  for (int64_t row = 0; row < a.rows; ++row) {
    const T* from = static_cast<const T*>(a.data) + row * a.row_stride;
    float* to = packed + row * ByRows::kRow;
    for_each_vector(a.cols,
                    [&](int64_t k, auto n) { store(load(from + k, n) * scale, to + k, Whole()); });
  }
  // Stale numbers in the padding would be harmless, but slow if they were subnormal.
  for (int64_t row = a.rows; row % kTileRows != 0; ++row) {
    std::fill_n(packed + row * ByRows::kRow, a.cols, 0.0F);
  }
}

template <class T>
HWY_NOINLINE void pack_a(ByColumns /*order*/, const Operand a, float* packed) {
  const Vec scale = splat(a.scale);
  for (int64_t k = 0; k < a.cols; ++k) {
    const T* from = static_cast<const T*>(a.data) + k * a.col_stride;
    float* to = packed + k * ByColumns::kColumn;
    if (a.rows == kBlockRows) {
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kBlockRows; i += kLanes) {
        store(load(from + i, Whole()) * scale, to + i, Whole());
      }
      continue;
    }
    for (int64_t i = 0; i < round_up(a.rows, kTileRows); i += kLanes) {
      store(load_up_to(from + i, a.rows - i) * scale, to + i, Whole());
    }
  }
}

// The panels of b are [depth][kTileCols], padded with zeros, and this far apart for each column.
inline int64_t panel_depth(int64_t depth) {
  return round_up(depth, kLanes) + 1;  // Odd, which puts the panels in different cache sets.
}

HWY_INLINE int64_t column_start(uint64_t column, int64_t depth) {
  const auto within = static_cast<int64_t>(column % kTileCols);
  return (static_cast<int64_t>(column) - within) * depth + within;
}

template <class T>
HWY_NOINLINE void pack_b_rows(const Operand b, float* packed) {
  const Vec scale = splat(b.scale);
  const int64_t depth = panel_depth(b.rows);
  for (int64_t k = 0; k < b.rows; ++k) {
    const T* from = static_cast<const T*>(b.data) + k * b.row_stride;
    for_each_vector(b.cols, [&](int64_t j, auto n) {
      __builtin_prefetch(from + 8 * b.row_stride + j);
      store(load(from + j, n) * scale, packed + column_start(j, depth) + k * kTileCols, Whole());
    });
  }
}

// Each round moves the lowest bit of a number's position in the square to the top.
HWY_INLINE void transpose(std::array<Vec, kLanes>& square) {
  HWY_UNROLL(4)
  for (int64_t round = 1; round < kLanes; round *= 2) {
    std::array<Vec, kLanes> next;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      next[kLanes / 2 + i] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

template <class T>
HWY_NOINLINE void pack_b_columns(const Operand b, float* packed) {
  const Vec scale = splat(b.scale);
  const int64_t depth = panel_depth(b.rows);
  for (int64_t j = 0; j < b.cols; j += kLanes) {
    const T* from = static_cast<const T*>(b.data) + j * b.col_stride;
    float* to = packed + column_start(j, depth);
    const auto pack_square = [&](int64_t k, auto n) __attribute__((always_inline)) {
      std::array<Vec, kLanes> square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) {
        __builtin_prefetch(from + (kLanes + i) * b.col_stride + k, /*write=*/0, /*locality=*/2);
        square[i] = j + i < b.cols ? load(from + i * b.col_stride + k, n) * scale : splat(0);
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) store(square[i], to + (k + i) * kTileCols, Whole());
    };
    for_each_vector(b.rows, pack_square);
  }
}

inline void pack_b(const Operand& b, float* packed) {
  with_type(b.dtype, [&]<class T>() {
    b.col_stride == 1 ? pack_b_rows<T>(b, packed) : pack_b_columns<T>(b, packed);
  });
}

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

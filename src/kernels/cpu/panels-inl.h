// Copies blocks of the operands into the order that packed_matmul reads them in. Compiled once for
// each Highway target.

#if defined(MEZZO_KERNELS_CPU_PANELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_PANELS_INL_H
#undef MEZZO_KERNELS_CPU_PANELS_INL_H
#else
#define MEZZO_KERNELS_CPU_PANELS_INL_H
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/integers-inl.h"
#include "kernels/cpu/threads.h"
#include "kernels/cpu/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// A tile of c stays in registers. It is the product of a panel of each operand, and this shape
// takes the fewest loads for each multiply-add.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = kAvx512 ? 4 : 2;
inline constexpr int64_t kTileCols = kTileVectors * kLanes;

// A packed block of a is [kBlockRows, kDepth], and one of b is [kDepth, kBlockCols], in words. Both
// stay in L2. Words with less depth have a wider block of b.
inline constexpr int64_t kDepth = FloatWords::kBlockWords;
inline constexpr int64_t kBlockRows = 48;
inline constexpr int64_t kBlockCols = kAvx512 ? 384 : 256;
template <class Words>
inline constexpr int64_t kBlockColsOf = kBlockCols * kDepth / Words::kBlockWords;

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

// Operands come by value, so that the compiler knows that no store changes them.
template <class Words, class T>
HWY_NOINLINE void pack_a(ByRows /*order*/, const Operand a, float* packed, const float* factors) {
  const int64_t depth = ceil_div(a.cols, Words::kTerms);
  for (int64_t row = 0; row < a.rows; ++row) {
    const T* from = static_cast<const T*>(a.data) + row * a.row_stride;
    float* to = packed + row * ByRows::kRow;
    for (int64_t word = 0; word < depth; word += kLanes) {
      const int64_t k = word * Words::kTerms;
      store(Words::along(a, from + k, k, factors + row), to + word, Whole());
    }
  }
  // Stale numbers in the padding would be harmless, but slow if they were subnormal.
  for (int64_t row = a.rows; row % kTileRows != 0; ++row) {
    std::fill_n(packed + row * ByRows::kRow, depth, 0.0F);
  }
}

template <class Words, class T>
HWY_NOINLINE void pack_a(ByColumns /*order*/, const Operand a, float* packed,
                         const float* factors) {
  float* to = packed;
  for (int64_t k = 0; k < a.cols; k += Words::kTerms, to += ByColumns::kColumn) {
    const T* from = static_cast<const T*>(a.data) + k * a.col_stride;
    if (a.rows == kBlockRows) {
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kBlockRows; i += kLanes) {
        store(Words::across(a, from + i, k, Whole(), factors + i), to + i, Whole());
      }
      continue;
    }
    for (int64_t i = 0; i < round_up(a.rows, kTileRows); i += kLanes) {
      const int64_t n = std::clamp<int64_t>(a.rows - i, 0, kLanes);
      store(Words::across(a, from + i, k, n, factors + i), to + i, Whole());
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

// Here b is transposed, to [columns, terms].
template <class Words, class T>
HWY_NOINLINE void pack_b_across(const Operand b, float* packed, const float* factors) {
  const int64_t depth = panel_depth(ceil_div(b.cols, Words::kTerms));
  for (int64_t k = 0; k < b.cols; k += Words::kTerms, packed += kTileCols) {
    const T* from = static_cast<const T*>(b.data) + k * b.col_stride;
    for_each_vector(b.rows, [&](int64_t j, auto n) {
      for (int64_t term = 0; term < Words::kTerms; ++term) {
        __builtin_prefetch(from + (8 + term) * b.col_stride + j);
      }
      store(Words::across(b, from + j, k, n, factors + j), packed + column_start(j, depth),
            Whole());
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

template <class Words, class T>
HWY_NOINLINE void pack_b_along(const Operand b, float* packed, const float* factors) {
  const int64_t depth = panel_depth(ceil_div(b.cols, Words::kTerms));
  for (int64_t j = 0; j < b.rows; j += kLanes) {
    const T* from = static_cast<const T*>(b.data) + j * b.row_stride;
    float* to = packed + column_start(j, depth);
    for (int64_t k = 0; k < b.cols; k += kLanes * Words::kTerms, to += kLanes * kTileCols) {
      std::array<Vec, kLanes> square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) {
        __builtin_prefetch(from + (kLanes + i) * b.row_stride + k, /*write=*/0, /*locality=*/2);
        square[i] = j + i < b.rows
                        ? Words::along(b, from + i * b.row_stride + k, k, factors + j + i)
                        : splat(0);
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) store(square[i], to + i * kTileCols, Whole());
    }
  }
}

template <class Words>
void pack_b(const Operand& b, float* packed, const float* factors) {
  Words::with_element(b.dtype, [&]<class T>() {
    const auto pack = b.col_stride == 1 ? pack_b_across<Words, T> : pack_b_along<Words, T>;
    pack(b.transposed(), packed, factors);
  });
}

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

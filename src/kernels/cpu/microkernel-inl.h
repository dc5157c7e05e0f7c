// Multiplies packed panels into a tile of c that stays in registers. Compiled once for each Highway
// target.

#if defined(MEZZO_KERNELS_CPU_MICROKERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_MICROKERNEL_INL_H
#undef MEZZO_KERNELS_CPU_MICROKERNEL_INL_H
#else
#define MEZZO_KERNELS_CPU_MICROKERNEL_INL_H
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// The part of c that some packed panels produce.
struct Destination {
  float* c;
  int64_t stride;
  int64_t rows;
  int64_t cols;
  bool accumulate;
  const float* bias;
  float scale;
  const float* row_scales;  // For integer sums.
  const float* col_scales;

  Destination at(int64_t row, int64_t col, int64_t max_rows, int64_t max_cols) const {
    return {c + row * stride + col,
            stride,
            std::min(max_rows, rows - row),
            std::min(max_cols, cols - col),
            accumulate,
            bias != nullptr ? bias + col : nullptr,
            scale,
            row_scales + row,
            col_scales + col};
  }

  HWY_INLINE float largest() const {
    Vec found = splat(0);
    for (int64_t row = 0; row < rows; ++row)
      found = hn::Max(largest_magnitudes_in(c + row * stride, cols, stride), found);
    return hn::ReduceMax(kFloats, found);
  }

  template <class Words, class Count>
  HWY_INLINE void write(Vec sum, int64_t row, int64_t col, Count n) const {
    float* to = c + row * stride + col;
    Vec factor = splat(scale);
    if constexpr (Words::kScalesLines) {
      sum = Words::as_floats(sum) * splat(row_scales[row]);
      factor = load(col_scales + col, Whole());
    }
    sum = hn::MulAdd(sum, factor, bias != nullptr ? load(bias + col, n) : splat(0));
    store(accumulate ? sum + load(to, n) : sum, to, n);
  }
};

// A tile of c that is kVectors wide, from a panel of each operand.
template <class Words, class Order, int64_t kVectors>
HWY_INLINE void multiply_tile(const float* a, const float* b, int64_t depth,
                              const Destination& to) {
  constexpr int64_t kSums = kTileRows * kVectors;
  std::array<Vec, kSums> sums;
  HWY_UNROLL(24)
  for (int64_t i = 0; i < kSums; ++i) sums[i] = splat(0);
  const auto add_word = [&](int64_t k) HWY_ATTR __attribute__((always_inline)) {
    std::array<Vec, kVectors> row;
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j)
      row[j] = hn::Load(kFloats, b + k * kTileCols + j * kLanes);
    HWY_UNROLL(6)
    for (int64_t i = 0; i < kTileRows; ++i) {
      const Vec factor = splat(a[i * Order::kRow + k * Order::kColumn]);
      HWY_UNROLL(4)
      for (int64_t j = 0; j < kVectors; ++j) {
        sums[i * kVectors + j] = Words::multiply_add(factor, row[j], sums[i * kVectors + j]);
      }
    }
  };
  int64_t k = 0;
  const auto add_words = [&](int64_t end) HWY_ATTR __attribute__((always_inline)) {
    // If it unrolls their assembly, GCC moves the integers' sums between registers.
    if constexpr (Words::kScalesLines) {  // NOLINT(bugprone-branch-clone): the pragmas differ.
      HWY_UNROLL(1)
      for (; k < end; ++k) add_word(k);
    } else {
      HWY_UNROLL(4)
      for (; k < end; ++k) add_word(k);
    }
  };
  // c is fetched meanwhile. A wide tile's rows come one by one: all at once would stall the loop.
  const int64_t pause = depth / 8;
  HWY_UNROLL(1)
  for (int64_t i = 0; i < to.rows; ++i) {
    for (int64_t j = 0; j < kVectors * kLanes; j += kLineFloats)
      prefetch_ahead(to.c + i * to.stride, j);
    if constexpr (kAvx512) add_words(i + 1 < to.rows ? k + pause : depth);
  }
  if constexpr (!kAvx512) add_words(depth);

  // Unrolled, since indexing `sums` at run time would move it out of the registers.
  const int64_t last = to.cols - (kVectors - 1) * kLanes;
  HWY_UNROLL(24)
  for (int64_t s = 0; s < kSums; ++s) {
    const int64_t i = s / kVectors;
    const int64_t j = s % kVectors;
    if (i >= to.rows) return;
    if (j + 1 < kVectors || last == kLanes) {
      to.write<Words>(sums[s], i, j * kLanes, Whole());
    } else {
      to.write<Words>(sums[s], i, j * kLanes, last);
    }
  }
}

// The same, no wider than `to` needs.
template <class Words, class Order, int64_t kVectors = kTileVectors>
HWY_INLINE void multiply_fitted_tile(const float* a, const float* b, int64_t depth,
                                     const Destination& to) {
  if constexpr (kVectors > 1) {
    if (to.cols <= (kVectors - 1) * kLanes) {
      return multiply_fitted_tile<Words, Order, kVectors - 1>(a, b, depth, to);
    }
  }
  multiply_tile<Words, Order, kVectors>(a, b, depth, to);
}

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

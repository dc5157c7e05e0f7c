#include "kernels/cpu/survey.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/survey.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

using Half = hwy::float16_t;

// No square of an fp16 number, or sum of a block's, leaves fp32's range.
HWY_INLINE void write_sizes(Vec squares, Vec peak, uint16_t* limits, uint16_t* peaks) {
  const Vec limit = hn::Max(hn::Sqrt(squares) * splat(kLargestInteger / kLargestNorm), peak);
  const Vec raised = limit * splat(1 + 0x1p-8F);  // By as much as rounding may take away.
  store(hn::IfThenElse(hn::IsFinite(squares), raised, hn::Inf(kFloats)),
        reinterpret_cast<hwy::bfloat16_t*>(limits), Whole());
  store(peak, reinterpret_cast<Half*>(peaks), Whole());
}

// Lane i of the result combines all lanes of vector i.
template <class Combine>
HWY_INLINE Vec fold(std::array<Vec, kLanes>& vectors, const Combine& combine) {
  HWY_UNROLL(4)
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < count; ++i) {
      vectors[i] = combine(hn::ConcatEven(kFloats, vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(kFloats, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
  return vectors[0];
}

// x is one block of up to kLanes rows. Writes their sizes, and adds to those of its columns.
void survey_rows(const Operand& x, uint16_t* limits, uint16_t* peaks, float* column_squares,
                 float* column_peaks) {
  constexpr int64_t kAtOnce = 4;
  static constexpr std::array<uint16_t, kMostBlockTerms> kZeros{};
  std::array<Vec, kLanes> row_squares;
  std::array<Vec, kLanes> row_peaks;
  for (int64_t top = 0; top < kLanes; top += kAtOnce) {
    std::array<const Half*, kAtOnce> rows;
    std::array<Vec, kAtOnce> squares;
    std::array<Vec, kAtOnce> largest;
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kAtOnce; ++i) {
      rows[i] = top + i < x.rows ? static_cast<const Half*>(x.data) + (top + i) * x.row_stride
                                 : reinterpret_cast<const Half*>(kZeros.data());
      squares[i] = largest[i] = splat(0);
    }
    for_each_vector(top < x.rows ? x.cols : 0, [&](int64_t j, auto n) HWY_ATTR {
      Vec sum = load(column_squares + j, Whole());
      Vec peak = load(column_peaks + j, Whole());
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kAtOnce; ++i) {
        const Vec size = hn::Abs(load(rows[i] + j, n));
        squares[i] = hn::MulAdd(size, size, squares[i]);
        largest[i] = hn::Max(size, largest[i]);
        sum = hn::MulAdd(size, size, sum);
        peak = hn::Max(size, peak);
      }
      store(sum, column_squares + j, Whole());
      store(peak, column_peaks + j, Whole());
    });
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kAtOnce; ++i) {
      row_squares[top + i] = squares[i];
      row_peaks[top + i] = largest[i];
    }
  }
  write_sizes(fold(row_squares, [](Vec a, Vec b) HWY_ATTR { return a + b; }),
              fold(row_peaks, [](Vec a, Vec b) HWY_ATTR { return hn::Max(a, b); }), limits, peaks);
}

// Rows [begin, end) of the tile. `squares` and `peaks` are those of its columns.
void survey_part(const Operand& x, uint16_t* words, const Tile& tile, int64_t begin, int64_t end,
                 float* squares, float* peaks) {
  const SurveyLayout of_rows(x.rows, x.cols);
  const int64_t step = block_terms(x.cols);
  const int64_t width = round_up(tile.right - tile.left, kLanes);
  if (begin == tile.top) {
    std::fill_n(squares, width, 0.0F);
    std::fill_n(peaks, width, 0.0F);
  }
  for (int64_t row = begin; row < end; row += kLanes) {
    for (int64_t col = tile.left, block = col / step; col < tile.right; col += step, ++block) {
      survey_rows(x.block(row, col, std::min(kLanes, end - row), std::min(step, tile.right - col)),
                  words + of_rows.limits(block) + row, words + of_rows.peaks(block) + row,
                  squares + col - tile.left, peaks + col - tile.left);
    }
  }
  if (end < tile.bottom) return;
  const SurveyLayout of_cols(x.cols, x.rows);
  uint16_t* first = words + of_rows.words() + tile.left;
  for (int64_t j = 0; j < width; j += kLanes) {
    write_sizes(load(squares + j, Whole()), load(peaks + j, Whole()),
                first + of_cols.limits(tile.band) + j, first + of_cols.peaks(tile.band) + j);
  }
}

// Without their signs, fp16's bits are in the order of the magnitudes, and 1,024 apart for each
// power of two.
bool has_balanced_terms(const Operand& a, const Operand& b) {
  constexpr int kAllowedGap = 4 * 1024;
  const hn::ScalableTag<uint16_t> bits;
  const auto lanes = static_cast<int64_t>(hn::Lanes(bits));
  const auto term_peaks = [&](const uint16_t* words, const SurveyLayout& layout,
                              int64_t k) HWY_ATTR {
    auto peak = hn::Zero(bits);
    for (int64_t block = 0; block < layout.blocks(); ++block)
      peak = hn::Max(peak, hn::LoadN(bits, words + layout.peaks(block) + k, a.cols - k));
    return peak;
  };
  const SurveyLayout a_terms(a.cols, a.rows);
  const SurveyLayout b_terms(b.rows, b.cols);
  auto of_a = hn::Zero(bits);
  auto of_b = of_a;
  auto together = of_a;
  for (int64_t k = 0; k < a.cols; k += lanes) {
    const auto in_a = term_peaks(a.survey.of_cols, a_terms, k);
    const auto in_b = term_peaks(b.survey.of_rows, b_terms, k);
    of_a = hn::Max(of_a, in_a);
    of_b = hn::Max(of_b, in_b);
    together = hn::Max(together, in_a + in_b);
  }
  return hn::ReduceMax(bits, of_a) + hn::ReduceMax(bits, of_b) <=
         hn::ReduceMax(bits, together) + kAllowedGap;
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void Surveyor::add_rows(int64_t end) {
  MEZZO_DISPATCH(survey_part)(x_, words_, tile_, next_row_, end, squares_.data(), peaks_.data());
  next_row_ = end;
}

Operand surveyed(const Operand& x, std::vector<uint16_t>& storage) {
  if (x.survey.of_rows != nullptr) return x;
  if (x.col_stride != 1) return surveyed(x.transposed(), storage).transposed();
  Trace::record({"late_survey"});
  storage.resize(std::max<size_t>(storage.size(), survey_words(x.rows, x.cols)));
  uint16_t* words = storage.data();
  Tiles(x.rows, x.cols, /*surveyed=*/true).run([&](const Tile& tile) {
    Surveyor(x, words, tile).reach(tile.bottom - 1);
  });
  Operand result = x;
  result.survey = survey_at(words, x.rows, x.cols);
  return result;
}

bool has_balanced_terms(const Operand& a, const Operand& b) {
  return MEZZO_DISPATCH(has_balanced_terms)(a, b);
}

}  // namespace mezzo::kernels
#endif

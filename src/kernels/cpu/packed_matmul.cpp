#include "kernels/cpu/packed_matmul.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "kernels/cpu/block_schedule.h"
#include "kernels/cpu/lookahead.h"
#include "kernels/cpu/survey.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/thin_matmul.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/packed_matmul.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// This thread's packed blocks.
struct Panels {
  static constexpr int64_t kMostCols = kBlockColsOf<Integers>;

  static Panels& own() {
    thread_local const auto panels = hwy::MakeUniqueAligned<Panels>();
    return *panels;
  }

  LineScales of_a() { return {a_factors.data(), a_scales.data()}; }
  LineScales of_b() { return {b_factors.data(), b_scales.data()}; }

  std::array<float, kPackedA> a;
  std::array<float, kDepth * kBlockCols + kMostCols> b;
  std::array<float, kBlockRows> a_factors;
  std::array<float, kBlockRows> a_scales;
  std::array<float, kMostCols> b_factors;
  std::array<float, kMostCols> b_scales;
};

// Packs a block of a, and multiplies it with the packed block of b. `next` is likely to follow.
template <class Words, class Order>
HWY_NOINLINE void multiply_block(const Operand& a, const Operand& next, Panels& panels,
                                 const Destination to) {
  float* packed = panels.a.data();
  const float* b = panels.b.data();
  Words::with_element(
      a.dtype, [&]<class T>() { pack_a<Words, T>(Order(), a, packed, panels.a_factors.data()); });

  const int64_t depth = ceil_div(a.cols, Words::kTerms);
  Lookahead lookahead(next, ceil_div(to.rows, kTileRows) * ceil_div(to.cols, kTileCols));
  for (int64_t i = 0; i < to.rows; i += kTileRows) {
    for (int64_t j = 0; j < to.cols; j += kTileCols) {
      lookahead.advance();
      multiply_fitted_tile<Words, Order>(packed + i * Order::kRow, b + j * panel_depth(depth),
                                         depth, to.at(i, j, kTileRows, kTileCols));
    }
  }
}

// Each strip packs all of a, and each thread that shares a strip packs its b. This packs the least.
int64_t strip_width(int64_t rows, int64_t cols, int64_t widest) {
  const int64_t threads = thread_count();
  const auto packed = [&](int64_t strips) {
    return strips * rows + ceil_div(threads, strips) * cols;
  };
  int64_t best = std::max(ceil_div(cols, widest), ceil_div(threads, ceil_div(rows, kBlockRows)));
  for (int64_t strips = best + 1; strips <= threads; ++strips) {
    if (packed(strips) <= packed(best)) best = strips;
  }
  return round_up(ceil_div(cols, best), kTileCols);
}

template <class Words>
void multiply_in(const Product& product) {
  const Operand& a = product.a;
  const Operand& b = product.b;
  const int64_t width = strip_width(a.rows, b.cols, kBlockColsOf<Words>);
  const int64_t step = block_terms(a.cols, Words::kBlockWords * Words::kTerms);
  const auto multiply =
      a.col_stride == 1 ? multiply_block<Words, ByRows> : multiply_block<Words, ByColumns>;

  const BlockGrid grid{ceil_div(b.cols, width), ceil_div(a.cols, step),
                       ceil_div(a.rows, kBlockRows)};
  const auto block_of_a = [&](int64_t band, int64_t k) {
    const int64_t row = band * kBlockRows;
    return k < a.cols
               ? a.block(row, k, std::min(kBlockRows, a.rows - row), std::min(step, a.cols - k))
               : Operand{};
  };
  const SurveyLayout a_survey(a.rows, a.cols);
  const SurveyLayout b_survey(b.cols, b.rows);

  const auto run = [&](const Block& block) HWY_ATTR {
    Panels& panels = Panels::own();
    const int64_t row = block.band * kBlockRows;
    const int64_t col = block.strip * width;
    const int64_t k = block.step * step;
    const Operand own = block_of_a(block.band, k);
    const Destination to{product.c + row * product.c_stride + col,
                         product.c_stride,
                         own.rows,
                         std::min(width, b.cols - col),
                         product.accumulate || k > 0,
                         product.bias != nullptr && k == 0 ? product.bias + col : nullptr,
                         Words::scale(a, b),
                         panels.a_scales.data(),
                         panels.b_scales.data()};
    if (block.new_panels) {
      const Operand shared = b.block(k, col, own.cols, to.cols);
      if constexpr (Words::kScalesLines) {
        Words::choose_scales(shared.transposed(),
                             b.survey.of_cols + b_survey.limits(block.step) + col, panels.of_b());
      }
      pack_b<Words>(shared, panels.b.data(), panels.b_factors.data());
    }
    if constexpr (Words::kScalesLines) {
      Words::choose_scales(own, a.survey.of_rows + a_survey.limits(block.step) + row,
                           panels.of_a());
    }
    const Operand next = block.band + 1 < block.end_band ? block_of_a(block.band + 1, k)
                                                         : block_of_a(block.first_band, k + step);
    multiply(own, next, panels, to);
    if (product.largest != nullptr && block.step + 1 == grid.steps)
      product.largest->raise(to.largest());
  };
  for_each_block(grid, std::cref(run));
}

// Returns false, with nothing done, if integers would lose too much.
bool multiply_as_integers(Product product) {
  thread_local std::vector<uint16_t> a_survey;
  thread_local std::vector<uint16_t> b_survey;
  product.a = surveyed(product.a, a_survey);
  product.b = surveyed(product.b, b_survey);
  if (!has_balanced_terms(product.a, product.b)) return false;
  const bool has_vnni = uses_vnni();
  trace(has_vnni ? "vnni_int16" : "paired_int16");
  has_vnni ? multiply_in<VnniIntegers>(product) : multiply_in<Integers>(product);
  return true;
}

void packed_matmul(const Product& product) {
  trace("packed_matmul");
  if (product.is_integer() && multiply_as_integers(product)) return;
#if HWY_NATIVE_DOT_BF16
  if (product.a.dtype == Dtype::bf16 && product.b.dtype == Dtype::bf16) {
    trace("paired_bf16");
    multiply_in<Paired>(product);
    return;
  }
#endif
  multiply_in<Widened>(product);
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void packed_matmul(const Product& product) {
  if (is_thin(product)) {
    thin_matmul(product);
    measure_result(product);
  } else {
    MEZZO_DISPATCH(packed_matmul)(product);
  }
}

}  // namespace mezzo::kernels
#endif

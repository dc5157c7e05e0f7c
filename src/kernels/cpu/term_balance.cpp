#include "kernels/cpu/term_balance.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/term_balance.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// Without their signs, fp16's bits are in the order of the magnitudes, and 1,024 apart for each
// power of two.
using Bits = hn::ScalableTag<int16_t>;
constexpr int64_t kBitLanes = hn::MaxLanes(Bits());
constexpr int kAllowedGap = 4 * 1024;

HWY_INLINE hn::Vec<Bits> magnitudes(const int16_t* from, int64_t left) {
  return hn::And(left >= kBitLanes ? hn::LoadU(Bits(), from) : hn::LoadN(Bits(), from, left),
                 hn::Set(Bits(), 0x7fff));
}

// x is [rows, columns], with contiguous rows. `peaks` go on to a whole vector.
void raise_column_peaks(const Operand& x, int16_t* peaks) {
  for (int64_t row = 0; row < x.rows; ++row) {
    const int16_t* from = static_cast<const int16_t*>(x.data) + row * x.row_stride;
    for (int64_t i = 0; i < x.cols; i += kBitLanes) {
      hn::StoreU(hn::Max(hn::LoadU(Bits(), peaks + i), magnitudes(from + i, x.cols - i)), Bits(),
                 peaks + i);
    }
  }
}

void find_row_peaks(const Operand& x, int16_t* peaks) {
  for (int64_t row = 0; row < x.rows; ++row) {
    const int16_t* from = static_cast<const int16_t*>(x.data) + row * x.row_stride;
    auto peak = hn::Zero(Bits());
    for (int64_t i = 0; i < x.cols; i += kBitLanes)
      peak = hn::Max(peak, magnitudes(from + i, x.cols - i));
    peaks[row] = hn::ReduceMax(Bits(), peak);
  }
}

// Of each term of x, which is [lines, terms].
std::vector<int16_t> term_peaks(const Operand& x) {
  std::vector<int16_t> peaks(round_up(x.cols, kBitLanes));
  if (x.col_stride != 1) {
    Chunks(x.cols, x.rows).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      find_row_peaks(x.transposed().block(begin, 0, end - begin, x.rows), &peaks[begin]);
    });
    return peaks;
  }
  std::mutex mutex;
  Chunks(x.rows, x.cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    std::vector<int16_t> own(peaks.size());
    raise_column_peaks(x.block(begin, 0, end - begin, x.cols), own.data());
    const std::scoped_lock lock(mutex);
    for (size_t k = 0; k < own.size(); ++k) peaks[k] = std::max(peaks[k], own[k]);
  });
  return peaks;
}

bool has_balanced_terms(const Product& product) {
  const std::vector<int16_t> a = term_peaks(product.a);
  const std::vector<int16_t> b = term_peaks(product.b.transposed());
  int together = 0;
  for (size_t k = 0; k < a.size(); ++k) together = std::max(together, a[k] + b[k]);
  return std::ranges::max(a) + std::ranges::max(b) <= together + kAllowedGap;
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

bool has_balanced_terms(const Product& product) {
  return MEZZO_DISPATCH(has_balanced_terms)(product);
}

}  // namespace mezzo::kernels
#endif

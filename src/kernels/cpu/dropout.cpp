#include "kernels/cpu/dropout.h"

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dropout.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/dropout-inl.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

void dropout(const float* x, int64_t rows, int64_t cols, const DropoutMask& mask, float* out) {
  trace("dropout");
  Chunks(rows, cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const RowDropout drop(mask, row);
      const float* from = x + row * cols;
      float* to = out + row * cols;
      for_each_vector(
          cols, [&](int64_t i, auto n) { store(load(from + i, n) * drop.factor(i), to + i, n); });
    }
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void dropout(const float* x, int64_t rows, int64_t cols, const DropoutMask& mask, float* out) {
  MEZZO_DISPATCH(dropout)(x, rows, cols, mask, out);
}

}  // namespace mezzo::kernels
#endif

#include "kernels/cpu/rotate.h"

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rotate.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

void rotate_row(const Rotation& args, int64_t row, float* out) {
  const int64_t half = args.head_dim / 2;
  const float* turns = args.turns + row * args.head_dim;
  for_each_vector(half, [&](int64_t j, auto n) {
    const Vec cosine = load(turns + j, n);
    const Vec sine = load(turns + half + j, n) * splat(args.direction);
    for (int64_t i = row * args.cols + j; i < (row + 1) * args.cols; i += args.head_dim) {
      const Vec a = load(args.x + i, n);
      const Vec b = load(args.x + i + half, n);
      store(hn::NegMulAdd(b, sine, a * cosine), out + i, n);
      store(hn::MulAdd(a, sine, b * cosine), out + i + half, n);
    }
  });
}

void rotate_rows(const Rotation& args, float* out) {
  trace("rotate");
  Chunks(args.rows, args.cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) rotate_row(args, row, out);
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void rotate(const Rotation& args, float* out) {
  MEZZO_DISPATCH(rotate_rows)(args, out);
}

}  // namespace mezzo::kernels
#endif

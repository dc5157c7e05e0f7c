// The exponential for softmax and the activations. Compiled once for each Highway target.

#if defined(MEZZO_KERNELS_CPU_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_EXP_INL_H
#undef MEZZO_KERNELS_CPU_EXP_INL_H
#else
#define MEZZO_KERNELS_CPU_EXP_INL_H
#endif

#include <numbers>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// e^x for x <= 0, within 3e-7 of its value; 0 below fp32's normal range. Highway's Exp is slower,
// and turns a NaN into 0, which would hide an overflow.
HWY_INLINE Vec exp_nonpositive(Vec x) {
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n into the low bits, along with the exponent's bias.
  const Vec shifter = splat(0x1.8p23F + 127);
  const Vec shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), shifter);
  const Vec n = shifted - shifter;
  // NOLINTNEXTLINE(modernize-use-std-numbers): few bits, so that its product with n is exact.
  constexpr float kLn2High = 0x1.63p-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));

  Vec series = splat(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, r, splat(term));
  }
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(x < splat(-87), series * hn::BitCast(kFloats, exponent));
}

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// DropoutMask::keeps, a vector at a time. Compiled once for each Highway target.

#if defined(MEZZO_KERNELS_CPU_DROPOUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_DROPOUT_INL_H
#undef MEZZO_KERNELS_CPU_DROPOUT_INL_H
#else
#define MEZZO_KERNELS_CPU_DROPOUT_INL_H
#endif

#include "kernels/cpu/vector-inl.h"
#include "kernels/dropout_mask.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

class RowDropout {
 public:
  HWY_INLINE RowDropout(const DropoutMask& mask, int64_t row)
      : active_(mask.active()),
        key_(mask.row_key(row)),
        threshold_(mask.threshold()),
        gain_(static_cast<float>(mask.gain())) {}

  // The factor, 0 or the gain, of the columns from `column` on. It multiplies rather than selects,
  // so that dropout cannot hide a NaN.
  HWY_INLINE Vec factor(int64_t column) const {
    if (!active_) return splat(1);
    const hn::RebindToUnsigned<Floats> d;
    const auto lane_steps = hn::Iota(d, 0) * hn::Set(d, DropoutMask::kColumnStep);
    auto x =
        hn::Set(d, key_ + static_cast<uint32_t>(column) * DropoutMask::kColumnStep) + lane_steps;
    x = (x ^ hn::ShiftRight<16>(x)) * hn::Set(d, DropoutMask::kMultiplier1);
    x = (x ^ hn::ShiftRight<13>(x)) * hn::Set(d, DropoutMask::kMultiplier2);
    x = x ^ hn::ShiftRight<16>(x);
    return hn::IfThenZeroElse(hn::RebindMask(kFloats, x < hn::Set(d, threshold_)), splat(gain_));
  }

 private:
  bool active_;
  uint32_t key_;
  uint32_t threshold_;
  float gain_;
};

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

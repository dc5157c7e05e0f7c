#include "kernels/cpu/flags.h"

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/flags.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, Floats> kFlagBytes;
constexpr hn::RebindToSigned<Floats> kFlagWords;

void keep_flagged(const float* x, const uint8_t* flags, float gain, int64_t size, float* out) {
  for_each_vector(size, [&](int64_t i, auto n) {
    const auto is_set =
        hn::PromoteTo(kFlagWords, load_lanes(kFlagBytes, flags + i, n)) != hn::Zero(kFlagWords);
    store(hn::IfThenElseZero(hn::RebindMask(kFloats, is_set), load(x + i, n) * splat(gain)),
          out + i, n);
  });
}

void relu_with_flags(const float* x, int64_t size, float* out, uint8_t* flags) {
  for_each_vector(size, [&](int64_t i, auto n) {
    const Vec value = load(x + i, n);
    const auto is_dropped = value <= splat(0);
    store(hn::IfThenZeroElse(is_dropped, value), out + i, n);
    const auto is_kept =
        hn::IfThenZeroElse(hn::RebindMask(kFlagWords, is_dropped), hn::Set(kFlagWords, 1));
    store_lanes(hn::DemoteTo(kFlagBytes, is_kept), kFlagBytes, flags + i, n);
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void keep_flagged(const float* x, const bool* flags, float gain, int64_t size, float* out) {
  const auto run = MEZZO_DISPATCH(keep_flagged);
  Chunks(size, 1).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    run(x + begin, reinterpret_cast<const uint8_t*>(flags) + begin, gain, end - begin, out + begin);
  });
}

void relu_with_flags(const float* x, int64_t size, float* out, bool* flags) {
  const auto run = MEZZO_DISPATCH(relu_with_flags);
  Chunks(size, 1).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    run(x + begin, end - begin, out + begin, reinterpret_cast<uint8_t*>(flags) + begin);
  });
}

}  // namespace mezzo::kernels
#endif

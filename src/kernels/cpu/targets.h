#pragma once

// Include before any Highway header. Compiles each kernel for one target of each Isa, and no more.

#define HWY_DISABLED_TARGETS                                                                  \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON | \
   HWY_NEON_BF16)

#include <hwy/detect_targets.h>

#include "kernels/cpu/isa.h"

// The version of a function in HWY_NAMESPACE for active_isa(). Highway's own dispatch would do, but
// forcing a target there also forces it on every other user of Highway in the process.
#define MEZZO_DISPATCH(function)                                                            \
  ::mezzo::kernels::select_version<decltype(&HWY_STATIC_DISPATCH(function))>(               \
      &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function), \
      HWY_CHOOSE_AVX3_ZEN4(function))

namespace mezzo::kernels {

template <class Function>
Function select_version(Function portable, Function avx2, Function avx512, Function zen4) {
  const Isa isa = active_isa();
  if (isa == Isa::zen4 && zen4 != nullptr) return zen4;
  if (isa == Isa::avx512 && avx512 != nullptr) return avx512;
  if (isa == Isa::avx2 && avx2 != nullptr) return avx2;
  return portable;
}

constexpr Isa isa_of_target(int64_t target) {
  if (target == HWY_AVX3_ZEN4) return Isa::zen4;
  if (target == HWY_AVX3) return Isa::avx512;
  return target == HWY_AVX2 ? Isa::avx2 : Isa::portable;
}

}  // namespace mezzo::kernels

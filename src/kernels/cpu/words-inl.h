// Reads an operand as the 32-bit words that packed_matmul multiplies. Compiled once for each
// Highway target.

#if defined(MEZZO_KERNELS_CPU_WORDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_WORDS_INL_H
#undef MEZZO_KERNELS_CPU_WORDS_INL_H
#else
#define MEZZO_KERNELS_CPU_WORDS_INL_H
#endif

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// The operand x is [lines, terms of the sum]: a, or b transposed. `along` reads the words of one
// line from term k on, if its terms are contiguous. Otherwise `across` reads the word at term k of
// n lines. Both pad with zeros. `factors` start at that line's, and only Integers have any.

// What the words with fp32 sums share.
struct FloatWords {
  static constexpr bool kScalesLines = false;
  static constexpr int64_t kBlockWords = 256;  // Of a line, summed in registers.
};

// A word is one number, widened to fp32 and scaled.
struct Widened : FloatWords {
  static constexpr int64_t kTerms = 1;

  template <class T>
  static HWY_INLINE Vec along(const Operand& x, const T* from, int64_t k,
                              const float* /*factors*/) {
    return (x.cols - k >= kLanes ? load(from, Whole()) : load(from, x.cols - k)) * splat(x.scale);
  }

  template <class T, class Count>
  static HWY_INLINE Vec across(const Operand& x, const T* from, int64_t /*k*/, Count n,
                               const float* /*factors*/) {
    return load(from, n) * splat(x.scale);
  }

  static HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) { return hn::MulAdd(a, b, sum); }

  // What is left to multiply the sums by.
  static float scale(const Operand& /*a*/, const Operand& /*b*/) { return 1; }

  template <class Body>
  static HWY_INLINE void with_element(Dtype dtype, const Body& body) {
    with_type(dtype, body);
  }
};

#if HWY_NATIVE_DOT_BF16
// A word is two consecutive terms in bf16. One instruction multiplies both, and adds them in fp32.
struct Paired : FloatWords {
  static constexpr int64_t kTerms = 2;
  using Pairs = hn::Repartition<hwy::bfloat16_t, Floats>;

  static HWY_INLINE Vec along(const Operand& x, const hwy::bfloat16_t* from, int64_t k,
                              const float* /*factors*/) {
    const int64_t left = x.cols - k;
    return hn::BitCast(kFloats, left >= 2 * kLanes ? load_lanes(Pairs(), from, Whole())
                                                   : load_lanes(Pairs(), from, left));
  }

  template <class Count>
  static HWY_INLINE Vec across(const Operand& x, const hwy::bfloat16_t* from, int64_t k, Count n,
                               const float* /*factors*/) {
    // As fp32, a number is in the upper half of its word.
    const auto first = hn::BitCast(hn::RebindToUnsigned<Floats>(), load(from, n));
    const Vec second = k + 1 < x.cols ? load(from + x.col_stride, n) : splat(0);
    return hn::Or(hn::BitCast(kFloats, hn::ShiftRight<16>(first)), second);
  }

  static HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
    Vec unused = splat(0);  // Only Highway's emulation splits the sum.
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(Pairs(), a), hn::BitCast(Pairs(), b),
                                         sum, unused);
  }

  static float scale(const Operand& a, const Operand& b) { return a.scale * b.scale; }

  template <class Body>
  static HWY_INLINE void with_element(Dtype /*dtype*/, const Body& body) {
    body.template operator()<hwy::bfloat16_t>();
  }
};
#endif

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

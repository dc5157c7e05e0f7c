// Reads fp16 as words of two int16, with a scale for each line of a block. Compiled once for each
// Highway target.
//
// No sum can overflow. A line's factor gives it a 2-norm of at most 46,300, or under 46,301 with
// fp32's errors. Rounding moves each of its 256 terms by at most 1/2, and so its norm by at most 8.
// By Cauchy-Schwarz, any partial sum of two lines' products is then within 46,309^2 < 2^31.

#if defined(MEZZO_KERNELS_CPU_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_INTEGERS_INL_H
#undef MEZZO_KERNELS_CPU_INTEGERS_INL_H
#else
#define MEZZO_KERNELS_CPU_INTEGERS_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/survey.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// For each line of a block, and on to a whole vector.
struct LineScales {
  float* factors;  // From the stored numbers to the integers.
  float* scales;   // From those to the operand's values. NaN if one of them is not finite.
};

// As words-inl.h describes.
struct Integers {
  using Half = hwy::float16_t;
  using Ints = hn::RebindToSigned<Floats>;
  using Shorts = hn::Repartition<int16_t, Floats>;
  static constexpr bool kScalesLines = true;
  static constexpr int64_t kTerms = 2;
  static constexpr int64_t kBlockWords = kMostBlockTerms / kTerms;

  static HWY_INLINE Vec along(const Operand& x, const Half* from, int64_t k, const float* factors) {
    const int64_t left = x.cols - k;
    const Vec factor = splat(*factors);
    const auto pair = [&](Vec first, Vec second) HWY_ATTR {
      return hn::BitCast(kFloats,
                         hn::ConcatEven(Shorts(), hn::BitCast(Shorts(), rounded(second, factor)),
                                        hn::BitCast(Shorts(), rounded(first, factor))));
    };
    if (left >= 2 * kLanes) return pair(load(from, Whole()), load(from + kLanes, Whole()));
    return pair(load(from, std::min(left, kLanes)),
                left > kLanes ? load(from + kLanes, left - kLanes) : splat(0));
  }

  template <class Count>
  static HWY_INLINE Vec across(const Operand& x, const Half* from, int64_t k, Count n,
                               const float* factors) {
    const Vec factor = load(factors, Whole());
    const Vec second = k + 1 < x.cols ? load(from + x.col_stride, n) : splat(0);
    const auto low = hn::And(rounded(load(from, n), factor), hn::Set(Ints(), 0xffff));
    return hn::BitCast(kFloats, hn::Or(low, hn::ShiftLeft<16>(rounded(second, factor))));
  }

  // The sums are int32 in a Vec. Given intrinsics, GCC keeps each twice, in two types, and spills.
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  static HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
    Vec pairs;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs.raw)
        : "v"(a.raw), "v"(b.raw));
    return sum;
  }

  static HWY_INLINE Vec as_floats(Vec sum) {
    asm("vcvtdq2ps %0, %0" : "+v"(sum.raw));
    return sum;
  }
#else
  static HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
    const auto pairs =
        hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b));
    return hn::BitCast(kFloats, hn::BitCast(Ints(), sum) + pairs);
  }

  static HWY_INLINE Vec as_floats(Vec sum) {
    return hn::ConvertTo(kFloats, hn::BitCast(Ints(), sum));
  }
#endif

  static float scale(const Operand& /*a*/, const Operand& /*b*/) { return 1; }

  template <class Body>
  static HWY_INLINE void with_element(Dtype /*dtype*/, const Body& body) {
    body.template operator()<Half>();
  }

  // `limits` are a survey's, for the lines of the block x.
  static HWY_INLINE void choose_scales(const Operand& x, const uint16_t* limits,
                                       const LineScales& lines) {
    for (int64_t i = 0; i < x.rows; i += kLanes) {
      const Vec limit = load(reinterpret_cast<const hwy::bfloat16_t*>(limits) + i, Whole());
      const Vec unit = limit * splat(1 / kLargestInteger);
      store(hn::IfThenElseZero(unit > splat(0), splat(1) / unit), lines.factors + i, Whole());
      store(hn::IfThenElse(hn::IsFinite(unit), unit * splat(x.scale), hn::NaN(kFloats)),
            lines.scales + i, Whole());
    }
  }

 private:
  // Adding 1.5 * 2^23 leaves the nearest integer in the low 16 bits.
  static HWY_INLINE hn::Vec<Ints> rounded(Vec value, Vec factor) {
    return hn::BitCast(Ints(), hn::MulAdd(value, factor, splat(0x1.8p23F)));
  }
};

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
// Highway has this instruction only together with others that many of its processors lack.
struct VnniIntegers : Integers {
  static HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  }
};
#else
struct VnniIntegers : Integers {};
#endif

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

#include "kernels/cpu/threads.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

// For each line of a block, and on to a whole vector.
struct LineScales {
  LineScales from(int64_t line) const { return {factors + line, scales + line}; }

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
  static constexpr int64_t kBlockWords = 128;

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

  // Of a block of at most 256 terms. No square of an fp16 number, or sum of them, leaves fp32's
  // range.
  static HWY_NOINLINE void measure(const Operand x, const LineScales lines) {
    float* const sums = lines.factors;  // Of squares, for now.
    float* const peaks = lines.scales;
    const int64_t count = round_up(x.rows, kLanes);
    std::fill_n(sums, count, 0.0F);
    std::fill_n(peaks, count, 0.0F);
    x.col_stride == 1 ? measure_along(x, sums, peaks) : measure_across(x, sums, peaks);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vec norm = hn::Sqrt(load(sums + i, Whole()));
      const Vec unit =
          hn::Max(norm * splat(1.0F / 46'300), load(peaks + i, Whole()) * splat(1.0F / 32'767));
      const auto is_finite = hn::IsFinite(norm);
      store(hn::IfThenElseZero(hn::And(is_finite, unit > splat(0)), splat(1) / unit),
            lines.factors + i, Whole());
      store(hn::IfThenElse(is_finite, unit * splat(x.scale), hn::NaN(kFloats)), lines.scales + i,
            Whole());
    }
  }

 private:
  // Adding 1.5 * 2^23 leaves the nearest integer in the low 16 bits.
  static HWY_INLINE hn::Vec<Ints> rounded(Vec value, Vec factor) {
    return hn::BitCast(Ints(), hn::MulAdd(value, factor, splat(0x1.8p23F)));
  }

  static HWY_INLINE void add_pair(Vec first, Vec second, Vec& sum, Vec& peak) {
    sum += hn::MulAdd(first, first, second * second);
    peak = hn::Max(peak, hn::Max(hn::Abs(first), hn::Abs(second)));
  }

  static HWY_INLINE void measure_along(const Operand& x, float* sums, float* peaks) {
    constexpr int64_t kLinesAhead = 16;
    for (int64_t line = 0; line < x.rows; ++line) {
      const Half* from = static_cast<const Half*>(x.data) + line * x.row_stride;
      Vec sum = splat(0);
      Vec peak = splat(0);
      int64_t k = 0;
      for (; k + 2 * kLanes <= x.cols; k += 2 * kLanes) {
        __builtin_prefetch(from + kLinesAhead * x.row_stride + k, /*write=*/0, /*locality=*/2);
        add_pair(load(from + k, Whole()), load(from + k + kLanes, Whole()), sum, peak);
      }
      for (; k < x.cols; k += kLanes)
        add_pair(load(from + k, std::min(kLanes, x.cols - k)), splat(0), sum, peak);
      sums[line] = hn::ReduceSum(kFloats, sum);
      peaks[line] = hn::ReduceMax(kFloats, peak);
    }
  }

  static HWY_INLINE void measure_across(const Operand& x, float* sums, float* peaks) {
    constexpr int64_t kAtOnce = 8;
    for (int64_t k = 0; k < x.cols; k += kAtOnce) {
      const Half* from = static_cast<const Half*>(x.data) + k * x.col_stride;
      const int64_t terms = x.cols - k;
      for_each_vector(x.rows, [&](int64_t i, auto n) HWY_ATTR {
        const auto term = [&](int64_t t) HWY_ATTR {
          __builtin_prefetch(from + (t + kAtOnce) * x.col_stride + i, /*write=*/0, /*locality=*/2);
          return t < terms ? load(from + t * x.col_stride + i, n) : splat(0);
        };
        Vec sum = load(sums + i, Whole());
        Vec peak = load(peaks + i, Whole());
        HWY_UNROLL(4)
        for (int64_t t = 0; t < kAtOnce; t += 2) add_pair(term(t), term(t + 1), sum, peak);
        store(sum, sums + i, Whole());
        store(peak, peaks + i, Whole());
      });
    }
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

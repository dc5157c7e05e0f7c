// Loads, stores and loops shared by the vector kernels. Compiled once for each Highway target.

#if defined(MEZZO_KERNELS_CPU_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MEZZO_KERNELS_CPU_VECTOR_INL_H
#undef MEZZO_KERNELS_CPU_VECTOR_INL_H
#else
#define MEZZO_KERNELS_CPU_VECTOR_INL_H
#endif

#include "kernels/cpu/targets.h"

#include <hwy/highway.h>

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kernels/operand.h"
#include "kernels/trace.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr bool kAvx512 = isa_of_target(HWY_TARGET) >= Isa::avx512;  // 32 registers.
inline constexpr int64_t kLineFloats = 16;                                 // In a cache line.

inline void trace(std::string_view kernel) {
  Trace::record({kernel, to_string(isa_of_target(HWY_TARGET))});
}

HWY_INLINE Vec splat(float value) {
  return hn::Set(kFloats, value);
}

// The lane count of a whole vector, as a type, so that only a loop's tail pays for masking.
using Whole = std::integral_constant<int64_t, kLanes>;

// Calls body(i, n) for each vector of [0, size); n is Whole, or the length of the tail.
template <class Body>
HWY_INLINE void for_each_vector(int64_t size, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, Whole());
  if (i < size) body(i, size - i);
}

template <class D, class Count>
HWY_INLINE hn::Vec<D> load_lanes(D d, const hn::TFromD<D>* from, Count n) {
  if constexpr (std::is_same_v<Count, Whole>) {
    return hn::LoadU(d, from);
  } else {
    return hn::LoadN(d, from, static_cast<size_t>(n));
  }
}

template <class D, class Count>
HWY_INLINE void store_lanes(hn::Vec<D> v, D d, hn::TFromD<D>* to, Count n) {
  if constexpr (std::is_same_v<Count, Whole>) {
    hn::StoreU(v, d, to);
  } else {
    hn::StoreN(v, d, to, static_cast<size_t>(n));
  }
}

// Lanes of fp32, fp16 or bf16 as fp32.
template <class D, class V>
HWY_INLINE hn::Vec<D> promote(D d, V v) {
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    return v;
  } else if constexpr (std::is_same_v<hn::TFromV<V>, hwy::float16_t> &&
                       isa_of_target(HWY_TARGET) == Isa::portable) {
    // Highway's emulation reads infinity and NaN as numbers from 65,536 up, hiding an overflow.
    const hn::Vec<D> wide = hn::PromoteTo(d, v);
    return hn::Or(wide, hn::IfThenElseZero(hn::Abs(wide) >= hn::Set(d, 65536), hn::Inf(d)));
  } else {
    return hn::PromoteTo(d, v);
  }
}

// Reads n elements as fp32; the other lanes are zero.
template <class T, class Count>
HWY_INLINE Vec load(const T* from, Count n) {
  return promote(kFloats, load_lanes(hn::Rebind<T, Floats>(), from, n));
}

// Writes n lanes, rounding to nearest even.
template <class T, class Count>
HWY_INLINE void store(Vec v, T* to, Count n) {
  if constexpr (std::is_same_v<T, float>) {
    store_lanes(v, kFloats, to, n);
  } else {
    const hn::Rebind<T, Floats> narrow;
    store_lanes(hn::DemoteTo(narrow, v), narrow, to, n);
  }
}

// For a loop that streams from memory, which the processor alone fetches too late.
inline constexpr int64_t kPrefetchDistance = 1024;
template <class T>
HWY_INLINE void prefetch_ahead(const T* position, int64_t distance = kPrefetchDistance) {
  __builtin_prefetch(position + distance, /*write=*/0, /*locality=*/2);
}

// That distance within a tile of `width` columns, whose rows are `stride` apart.
inline int64_t distance_in_tile(int64_t width, int64_t stride) {
  return width == stride ? kPrefetchDistance : (kPrefetchDistance + width - 1) / width * stride;
}

// v in the first n lanes, `rest` in the others.
template <class Count>
HWY_INLINE Vec first_lanes(Vec v, Count n, float rest = 0) {
  if constexpr (std::is_same_v<Count, Whole>) {
    return v;
  } else {
    return hn::IfThenElse(hn::FirstN(kFloats, static_cast<size_t>(n)), v, splat(rest));
  }
}

// Of x[0, size), lane by lane. It may pass over a NaN.
HWY_INLINE Vec largest_magnitudes_in(const float* x, int64_t size, int64_t ahead) {
  // Four chains hide the latency of Max.
  Vec m0 = splat(0);
  Vec m1 = m0;
  Vec m2 = m0;
  Vec m3 = m0;
  for (; size >= 4 * kLanes; x += 4 * kLanes, size -= 4 * kLanes) {
    for (int64_t i = 0; i < 4 * kLanes; i += kLineFloats) prefetch_ahead(x + i, ahead);
    m0 = hn::Max(hn::Abs(load(x, Whole())), m0);
    m1 = hn::Max(hn::Abs(load(x + kLanes, Whole())), m1);
    m2 = hn::Max(hn::Abs(load(x + 2 * kLanes, Whole())), m2);
    m3 = hn::Max(hn::Abs(load(x + 3 * kLanes, Whole())), m3);
  }
  for_each_vector(size, [&](int64_t i, auto n) { m0 = hn::Max(hn::Abs(load(x + i, n)), m0); });
  return hn::Max(hn::Max(m0, m1), hn::Max(m2, m3));
}

HWY_INLINE float largest_magnitude(const float* x, int64_t size) {
  return hn::ReduceMax(kFloats, largest_magnitudes_in(x, size, kPrefetchDistance));
}

// Calls body.operator()<T>() with the element type of `dtype`.
template <class Body>
HWY_INLINE void with_type(Dtype dtype, const Body& body) {
  switch (dtype) {
    case Dtype::fp32:
      return body.template operator()<float>();
    case Dtype::fp16:
      return body.template operator()<hwy::float16_t>();
    case Dtype::bf16:
      return body.template operator()<hwy::bfloat16_t>();
  }
}

// to[0, n) += v
template <class Count>
HWY_INLINE void add_to(Vec v, float* to, Count n) {
  store(load(to, n) + v, to, n);
}

}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

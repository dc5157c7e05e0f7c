#pragma once

#include "kernels/cuda/device.cuh"

// A thread's unit of work: eight neighbours in a row, moved 16 bytes at a time. Only a row's ragged
// end, or rows that are not aligned, go a value at a time. The dtype is tested once a pack, alike
// in every thread, so one kernel serves all of them.
namespace mezzo::kernels::cuda {

inline constexpr int kPack = 8;
using Pack = std::array<float, kPack>;

// Unrolled, or the packs that it indexes would not stay in registers.
template <class Body>
__device__ __forceinline__ void each_value(const Body& body) {
#pragma unroll
  for (int i = 0; i < kPack; ++i) body(i);
}

struct Place {
  __device__ Place(int64_t of_row, int64_t first_column, int64_t cols)
      : row(of_row),
        column(first_column),
        count(column < cols ? static_cast<int>(least(cols - column, kPack)) : 0) {}

  int64_t row;
  int64_t column;
  int count;  // Of the values that lie inside the row. The others read as zeros.
};

// A pack as it lay in memory. Nothing waits for the load until it is widened.
using Bits = std::array<uint32_t, kPack>;

__device__ inline bool is_whole(const void* start, Place at) {
  return at.count == kPack && reinterpret_cast<uintptr_t>(start) % sizeof(uint4) == 0;
}

__device__ __forceinline__ Bits fetch(const Source& x, Place at) {
  Bits bits{};
  if (x.data == nullptr) return bits;
  const bool wide = x.dtype == Dtype::fp32;
  const void* start =
      static_cast<const std::byte*>(x.data) + (at.row * x.stride + at.column) * size_of(x.dtype);
  if (is_whole(start, at)) {
    const uint4 low = static_cast<const uint4*>(start)[0];
    const uint4 high = wide ? static_cast<const uint4*>(start)[1] : uint4{};
    return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  }
  each_value([&](int i) {
    if (i >= at.count) return;
    if (wide) {
      bits[i] = static_cast<const uint32_t*>(start)[i];
    } else {
      bits[i / 2] |= uint32_t{static_cast<const uint16_t*>(start)[i]} << (i % 2 * 16U);
    }
  });
  return bits;
}

// From fp32 rows of this stride. A stride of 0 gives every row the same vector.
__device__ __forceinline__ Pack read(const float* x, int64_t stride, Place at) {
  const Bits bits = fetch({x, Dtype::fp32, stride}, at);
  Pack values;
  each_value([&](int i) { values[i] = __uint_as_float(bits[i]); });
  return values;
}

__device__ __forceinline__ Pack widen(const Source& x, const Bits& bits, Place at) {
  Pack values;
  const auto half = [&](int i) { return bits[i / 2] >> (i % 2 * 16U); };
  if (x.dtype == Dtype::fp32) {
    each_value([&](int i) { values[i] = __uint_as_float(bits[i]); });
  } else if (x.dtype == Dtype::fp16) {
    each_value([&](int i) { values[i] = from_fp16(half(i)); });
  } else {
    each_value([&](int i) { values[i] = __uint_as_float(half(i) << 16U); });
  }
  const float scale = scale_of(x);
  each_value([&](int i) { values[i] *= scale; });
  if (x.bias != nullptr) {
    const Pack bias = read(x.bias, 0, at);
    each_value([&](int i) { values[i] += bias[i]; });
  }
  return values;
}

__device__ __forceinline__ Pack read(const Source& x, Place at) {
  return widen(x, fetch(x, at), at);
}

// Writes `values * factor`. Does nothing without a target.
__device__ __forceinline__ void write(const Pack& values, float factor, const Target& to,
                                      Place at) {
  if (to.data == nullptr) return;
  const bool wide = to.dtype == Dtype::fp32;
  Bits bits{};
  const auto set_half = [&](int i, uint32_t half) { bits[i / 2] |= half << (i % 2 * 16U); };
  if (wide) {
    each_value([&](int i) { bits[i] = __float_as_uint(values[i] * factor); });
  } else if (to.dtype == Dtype::fp16) {
    each_value([&](int i) { set_half(i, __half_as_ushort(__float2half_rn(values[i] * factor))); });
  } else {
    each_value(
        [&](int i) { set_half(i, __bfloat16_as_ushort(__float2bfloat16_rn(values[i] * factor))); });
  }
  void* start =
      static_cast<std::byte*>(to.data) + (at.row * to.stride + at.column) * size_of(to.dtype);
  if (is_whole(start, at)) {
    static_cast<uint4*>(start)[0] = uint4{bits[0], bits[1], bits[2], bits[3]};
    if (wide) static_cast<uint4*>(start)[1] = uint4{bits[4], bits[5], bits[6], bits[7]};
    return;
  }
  each_value([&](int i) {
    if (i >= at.count) return;
    if (wide) {
      static_cast<uint32_t*>(start)[i] = bits[i];
    } else {
      static_cast<uint16_t*>(start)[i] = static_cast<uint16_t>(bits[i / 2] >> (i % 2 * 16U));
    }
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the Target.
__device__ __forceinline__ void write(const Pack& values, float* to, int64_t stride, Place at) {
  write(values, 1, {to, Dtype::fp32, stride}, at);
}

__device__ __forceinline__ Pack dropped(Pack values, const Dropout& dropout, Place at) {
  if (dropout.threshold == 0) return values;
  each_value([&](int i) { values[i] *= dropout.factor(at.row, at.column + i); });
  return values;
}

__device__ __forceinline__ float largest_of(const Pack& values) {
  float largest = 0;
  each_value([&](int i) { largest = fmaxf(largest, fabsf(values[i])); });
  return largest;
}

}  // namespace mezzo::kernels::cuda

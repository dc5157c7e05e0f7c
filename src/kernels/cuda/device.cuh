#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"

// What every kernel shares: reductions, 16-bit values and dropout.
namespace mezzo::kernels::cuda {

inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

__host__ __device__ inline int64_t blocks_for(int64_t items, int64_t each) {
  return (items + each - 1) / each;
}

// By value: std::min would take the address of a host constant.
__host__ __device__ inline int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

__device__ inline int thread_index() {
  return static_cast<int>(threadIdx.x);
}

__device__ inline int lane_index() {
  return thread_index() % kLanes;
}

__device__ inline int warp_index() {
  return thread_index() / kLanes;
}

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Passes over a NaN, which reaches the result by way of its own element.
struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Every lane must call it, and gets the result.
template <class Combine, class T>
__device__ T over_warp(T value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = Combine()(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// Every thread must call it, and gets the result.
template <class Combine, int Warps = kWarps, class T>
__device__ T over_block(T value) {
  __shared__ std::array<T, Warps> of_warp;
  value = over_warp<Combine>(value);
  __syncthreads();  // The previous call has been read.
  if (lane_index() == 0) of_warp[warp_index()] = value;
  __syncthreads();
  value = of_warp[0];
#pragma unroll
  for (int warp = 1; warp < Warps; ++warp) value = Combine()(value, of_warp[warp]);
  return value;
}

// Magnitudes are ordered as their bits are.
__device__ inline void raise(float* maximum, float magnitude) {
  atomicMax(reinterpret_cast<unsigned*>(maximum), __float_as_uint(magnitude));
}

__device__ inline float scale_at(const float* scale) {
  return scale != nullptr ? *scale : 1.0F;
}

__device__ inline float scale_of(const Source& x) {
  return scale_at(x.scale);
}

// For one thread of the grid.
__device__ inline void publish_scale(float scale, const Target& to) {
  if (to.scale != nullptr) *to.scale = scale;
  if (to.alphas == nullptr) return;
  to.alphas[0] = scale * scale_at(to.partners[0]);
  to.alphas[1] = scale * scale_at(to.partners[1]);
}

__device__ inline float from_fp16(uint32_t bits) {
  return __half2float(__ushort_as_half(static_cast<uint16_t>(bits)));
}

// A single value, without the scale. Loading and widening are apart, so that no branch waits for
// its load.
__device__ inline float load(const Source& x, int64_t index) {
  const uint32_t bits = x.dtype == Dtype::fp32 ? static_cast<const uint32_t*>(x.data)[index]
                                               : static_cast<const uint16_t*>(x.data)[index];
  const float otherwise = __uint_as_float(x.dtype == Dtype::bf16 ? bits << 16U : bits);
  return x.dtype == Dtype::fp16 ? from_fp16(bits) : otherwise;
}

__device__ inline void store(float value, float& to) {
  to = value;
}

__device__ inline void store(float value, __half& to) {
  to = __float2half_rn(value);
}

__device__ inline void store(float value, __nv_bfloat16& to) {
  to = __float2bfloat16_rn(value);
}

__device__ inline void store(float value, const Target& to, int64_t index) {
  if (to.dtype == Dtype::fp32) {
    store(value, static_cast<float*>(to.data)[index]);
  } else if (to.dtype == Dtype::fp16) {
    store(value, static_cast<__half*>(to.data)[index]);
  } else {
    store(value, static_cast<__nv_bfloat16*>(to.data)[index]);
  }
}

// A DropoutMask with its fp64 arithmetic done.
struct Dropout {
  explicit Dropout(const DropoutMask& from)
      : mask(from), threshold(from.threshold()), gain(static_cast<float>(from.gain())) {}
  Dropout() : Dropout(DropoutMask{}) {}

  __device__ float factor(int64_t row, int64_t column) const {
    return threshold == 0 || mask.bits(row, column) >= threshold ? gain : 0.0F;
  }

  DropoutMask mask;
  uint32_t threshold;
  float gain;
};

}  // namespace mezzo::kernels::cuda

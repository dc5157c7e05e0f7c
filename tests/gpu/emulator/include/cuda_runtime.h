#pragma once

// As much of CUDA C++ as the kernels use, for a host compiler. launcher.h runs them.

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>

#include "gpu/emulator/launcher.h"
#include "gpu/emulator/meter.h"

#define __CUDA_ARCH__ 800
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
// Blocks run one after another.
#define __shared__ static

using dim3 = mezzo::emulator::Extent;
inline const dim3& threadIdx = mezzo::emulator::place.thread;
inline const dim3& blockIdx = mezzo::emulator::place.block;
inline const dim3& gridDim = mezzo::emulator::place.blocks;

// Copying one is an access of 16 bytes, which a Meter counts.
struct alignas(16) uint4 {
  uint4(unsigned a = 0, unsigned b = 0, unsigned c = 0, unsigned d = 0) : x(a), y(b), z(c), w(d) {}
  uint4(const uint4& from) { *this = from; }
  uint4& operator=(const uint4& from) {
    ::mezzo::emulator::Meter::touch(&from, false);
    ::mezzo::emulator::Meter::touch(this, true);
    x = from.x, y = from.y, z = from.z, w = from.w;
    return *this;
  }

  unsigned x, y, z, w;
};

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorIllegalAddress };
using cudaStream_t = struct CUstream_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

inline cudaError_t cudaGetLastError() {
  return cudaSuccess;
}

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorIllegalAddress ? "an illegal memory access was encountered"
                                           : "invalid configuration argument";
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  auto& fault = ::mezzo::emulator::fault;
  fault.is_known = fault.has_happened;
  return fault.is_known ? cudaErrorIllegalAddress : cudaSuccess;
}

template <class Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments),
                               const Arguments& arguments) {
  static_assert(sizeof arguments <= 4096 && std::is_trivially_copyable_v<Arguments>);
  if (::mezzo::emulator::fault.is_known) return cudaErrorIllegalAddress;
  if (config->gridDim.x == 0 || config->blockDim.x > 1024) return cudaErrorInvalidConfiguration;
  ::mezzo::emulator::run_grid(config->gridDim.x, config->blockDim.x, [&] { kernel(arguments); });
  ::mezzo::emulator::Meter::end_launch();
  return cudaSuccess;
}

inline void __syncthreads() {
  ::mezzo::emulator::wait_for_block();
}

inline void __syncwarp() {
  ::mezzo::emulator::exchange_in_warp(0, 0);
}

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = ::mezzo::emulator::exchange_in_warp(bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int distance) {
  return __shfl_sync(lanes, value, static_cast<int>(threadIdx.x % 32) ^ distance);
}

inline float __uint_as_float(uint32_t bits) {
  return std::bit_cast<float>(bits);
}

inline uint32_t __float_as_uint(float value) {
  return std::bit_cast<uint32_t>(value);
}

inline void atomicMax(unsigned* to, unsigned value) {
  if (value > *to) *to = value;
}

inline void atomicAdd(float* to, float value) {
  *to += value;
}

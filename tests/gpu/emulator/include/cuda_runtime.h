#pragma once

// As much of CUDA C++ as the kernels use, for a host compiler. launcher.h runs them.

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>

#include "gpu/emulator/launcher.h"

#define __CUDA_ARCH__ 800
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads)
// Blocks run one after another.
#define __shared__ static

using dim3 = mezzo::emulator::Extent;
inline const dim3& threadIdx = mezzo::emulator::place.thread;
inline const dim3& blockIdx = mezzo::emulator::place.block;
inline const dim3& gridDim = mezzo::emulator::place.blocks;

struct alignas(16) uint4 {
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

inline cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes, cudaStream_t) {
  std::memset(data, byte, bytes);
  return cudaSuccess;
}

template <class Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments),
                               const Arguments& arguments) {
  static_assert(sizeof arguments <= 4096 && std::is_trivially_copyable_v<Arguments>);
  if (::mezzo::emulator::fault.is_known) return cudaErrorIllegalAddress;
  if (config->gridDim.x == 0 || config->blockDim.x > 1024) return cudaErrorInvalidConfiguration;
  ::mezzo::emulator::run_grid(config->gridDim.x, config->blockDim.x, [&] { kernel(arguments); });
  return cudaSuccess;
}

inline void __syncthreads() {
  ::mezzo::emulator::wait_for_block();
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

inline void atomicAdd(float* to, float value) {
  *to += value;
}

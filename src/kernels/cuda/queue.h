#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "kernels/operand.h"

struct CUstream_st;
struct cublasContext;  // NOLINT(readability-identifier-naming)

// The kernels for NVIDIA GPUs. Every pointer is to device memory, and only a kernel's first launch
// waits for the device. These headers are plain C++.
namespace mezzo::kernels::cuda {

// Where work is launched. Its device is the current one.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual CUstream_st* stream() const = 0;
  virtual cublasContext* blas() const = 0;  // Set to that stream.

  // Device memory that lasts for the work launched while this queue is alive. Zeros cost no launch.
  virtual void* scratch(size_t bytes) = 0;
  virtual float* zeros(int64_t count) = 0;
  virtual const void* upload_bytes(std::span<const std::byte> host) = 0;
  virtual const float* zero_and_one() = 0;

  template <class T>
  const T* upload(std::span<const T> host) {
    return static_cast<const T*>(upload_bytes(std::as_bytes(host)));
  }
};

// Rows of values that stand for `data * *scale + bias`. A null scale is 1.
struct Source {
  const void* data = nullptr;
  Dtype dtype = Dtype::fp32;
  int64_t stride = 0;  // From one row to the next.
  const float* scale = nullptr;
  const float* bias = nullptr;  // [cols], or null.
};

// Room for rows. Unless `scale` is null, the kernel chooses a range scale and writes it there.
struct Target {
  void* data = nullptr;
  Dtype dtype = Dtype::fp32;
  int64_t stride = 0;
  float* scale = nullptr;

  // Unless `alphas` is null, it gets that scale times each of these, where null is 1. They are the
  // factors of the products that follow, which would otherwise take a launch each.
  std::array<const float*, 2> partners{};
  float* alphas = nullptr;
};

// A matrix's largest magnitudes, or bounds on them. Any may be null. Kernels raise them from zero.
struct Maxima {
  float* all = nullptr;
  float* columns = nullptr;
  float* rows = nullptr;
};

struct Shape {
  int64_t rows = 0;
  int64_t cols = 0;
};

}  // namespace mezzo::kernels::cuda

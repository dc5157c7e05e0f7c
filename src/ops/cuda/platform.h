#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <vector>

#include "kernels/cuda/queue.h"
#include "ops/accelerator.h"

namespace mezzo::ops::cuda {

// All that this folder needs of CUDA and of LibTorch's CUDA half, so that tests can emulate it.
struct Platform {
  std::vector<Gpu> gpus;
  // LibTorch's current ones, for the current device.
  CUstream_st* (*stream)();
  cublasContext* (*blas)();
  int64_t (*peak_memory)(at::Device);
};

// This machine's. Only in a build with CUDA.
Platform find_platform();

std::unique_ptr<Accelerator> make_accelerator(Platform platform);

}  // namespace mezzo::ops::cuda

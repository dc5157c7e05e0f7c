#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_set>

#include "kernels/cuda/queue.h"
#include "kernels/trace.h"

// Starts kernels, and names one that fails. A fault ends the CUDA context, so nothing can go on
// after it.
namespace mezzo::kernels::cuda {

// Kernels run on a grid of one dimension, and all but attention's in blocks of this size.
inline constexpr int kLanes = 32;
inline constexpr int kWarps = 8;
inline constexpr int kThreads = kLanes * kWarps;
// As a kernel's second launch bound, this keeps the compiler from spilling to fit more blocks.
inline constexpr int kLeastBlocks = 2;

// Any call may report the fault of earlier work, unless that work has been waited for.
enum class Blame : std::uint8_t { own, own_or_earlier };

inline void check(cudaError_t status, const char* kernel, Blame blame) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or LibTorch would blame its next kernel.
  const std::string cause =
      std::string("the kernel '") + kernel + "': " + cudaGetErrorString(status);
  if (blame == Blame::own) throw std::runtime_error("CUDA failed in " + cause);
  throw std::runtime_error("CUDA failed in or before " + cause +
                           ". With CUDA_LAUNCH_BLOCKING=1, the kernel named is the one at fault");
}

inline bool is_first_launch(const void* kernel) {
  static std::mutex mutex;
  static std::unordered_set<const void*> launched;
  const std::scoped_lock lock(mutex);
  return launched.insert(kernel).second;
}

// Waits around a kernel's first launch, which is where one that a card cannot run fails.
template <class Arguments>
void launch(Queue& queue, const char* name, void (*kernel)(Arguments), int64_t blocks,
            const Arguments& arguments, int threads = kThreads) {
  if (blocks == 0) return;
  if (blocks > std::numeric_limits<int32_t>::max()) {
    check(cudaErrorInvalidConfiguration, name, Blame::own);
  }
  Trace::record({name, "cuda"});
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(threads);
  config.stream = queue.stream();
  if (!is_first_launch(reinterpret_cast<const void*>(kernel))) {
    check(cudaLaunchKernelEx(&config, kernel, arguments), name, Blame::own_or_earlier);
    return;
  }
  check(cudaStreamSynchronize(config.stream), name, Blame::own_or_earlier);
  check(cudaLaunchKernelEx(&config, kernel, arguments), name, Blame::own);
  check(cudaStreamSynchronize(config.stream), name, Blame::own);
}

}  // namespace mezzo::kernels::cuda

#include "kernels/cpu/threads.h"

#include <omp.h>

namespace mezzo::kernels {
namespace {

constexpr int64_t kMinChunkElements = 16384;  // Less work does not pay for waking a thread.
constexpr int64_t kChunksPerThread = 4;       // Evens out threads that lose their core for a while.

}  // namespace

int thread_count() {
  return omp_in_parallel() != 0 ? 1 : omp_get_max_threads();
}

void parallel_for(int64_t tasks, const std::function<void(int64_t)>& task) {
  if (tasks <= 1 || thread_count() == 1) {
    for (int64_t i = 0; i < tasks; ++i) task(i);
    return;
  }
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < tasks; ++i) task(i);
}

Chunks::Chunks(int64_t size, int64_t cost)
    : size_(size),
      step_(std::max(ceil_div(kMinChunkElements, std::max<int64_t>(cost, 1)),
                     ceil_div(size, kChunksPerThread * thread_count()))) {}

}  // namespace mezzo::kernels

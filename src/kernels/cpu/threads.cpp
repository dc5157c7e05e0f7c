#include "kernels/cpu/threads.h"

#include <omp.h>

#include <vector>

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
  const int64_t shares = std::min<int64_t>(tasks, thread_count());
  std::vector<Counter> next(shares);
  for (int64_t share = 0; share < shares; ++share) next[share].count = tasks * share / shares;
#pragma omp parallel
  for (int64_t turn = 0; turn < shares; ++turn) {
    const int64_t share = (omp_get_thread_num() + turn) % shares;
    const int64_t end = tasks * (share + 1) / shares;
    while (next[share].count < end) {
      if (const int64_t i = next[share].count++; i < end) task(i);
    }
  }
}

Chunks::Chunks(int64_t size, int64_t cost)
    : size_(size),
      step_(std::max(ceil_div(kMinChunkElements, std::max<int64_t>(cost, 1)),
                     ceil_div(size, kChunksPerThread * thread_count()))) {}

}  // namespace mezzo::kernels

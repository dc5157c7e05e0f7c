#include "core/buffer_pool.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>
#include <vector>

namespace mezzo {
namespace {

constexpr size_t kMinPooledBytes = size_t{128} << 10U;  // Where malloc starts to map.

struct Block {
  void* data;
  size_t bytes;
};

class Pool {
 public:
  Block acquire(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    // Eight sizes to a doubling, so that batches of similar length share blocks.
    const size_t step = std::bit_floor(bytes) / 8;
    bytes = (bytes + step - 1) / step * step;

    // The tightest fit, and of those the last freed, which may still be in the cache.
    auto best = idle_.end();
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      const size_t limit = best != idle_.end() ? best->bytes : bytes + bytes / 2;
      if (block->bytes >= bytes && block->bytes <= limit) best = block;
    }
    if (best == idle_.end()) return lend(map(bytes));
    const Block block = *best;
    idle_.erase(best);
    return lend(block);
  }

  void release(Block block) {
    const std::scoped_lock lock(mutex_);
    in_use_ -= block.bytes;
    idle_.push_back(block);
  }

  size_t held() {
    const std::scoped_lock lock(mutex_);
    return held_;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
    peak_ = in_use_;
  }

 private:
  Block lend(Block block) {
    in_use_ += block.bytes;
    peak_ = std::max(peak_, in_use_);
    return block;
  }

  Block map(size_t bytes) {
    const size_t peak = std::max(peak_, in_use_ + bytes);
    shrink_to(peak + peak / 4 - bytes);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint.
#endif
    held_ += bytes;
    return {data, bytes};
  }

  // Unmaps the blocks that have been idle longest.
  void shrink_to(size_t bytes) {
    auto block = idle_.begin();
    for (; block != idle_.end() && held_ > bytes; ++block) {
      munmap(block->data, block->bytes);
      held_ -= block->bytes;
    }
    idle_.erase(idle_.begin(), block);
  }

  std::mutex mutex_;
  std::vector<Block> idle_;  // Oldest first.
  size_t held_ = 0;
  size_t in_use_ = 0;
  size_t peak_ = 0;
};

// Never destroyed: a static tensor may outlive any other static.
Pool& pool() {
  static auto* instance = new Pool;
  return *instance;
}

}  // namespace

at::Tensor pooled_empty(at::IntArrayRef sizes, const at::TensorOptions& options) {
  const size_t bytes = c10::multiply_integers(sizes) * options.dtype().itemsize();
  if (bytes < kMinPooledBytes || !options.device().is_cpu()) return at::empty(sizes, options);
  const Block block = pool().acquire(bytes);
  return at::from_blob(
      block.data, sizes, [block](void* /*data*/) { pool().release(block); }, options);
}

size_t pooled_bytes() {
  return pool().held();
}

void release_pooled_buffers() {
  pool().clear();
}

}  // namespace mezzo

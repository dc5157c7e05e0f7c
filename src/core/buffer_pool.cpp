#include "core/buffer_pool.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/Allocator.h>
#include <c10/util/accumulate.h>

#include <mutex>

#include "core/arena.h"

namespace mezzo {
namespace {

constexpr size_t kMinPooledBytes = size_t{32} << 10U;  // Whole pages would waste too much of less.

struct Pool final : c10::Allocator {
  // Never destroyed: a static tensor may outlive any other static.
  static Pool& instance() {
    static auto* pool = new Pool;
    return *pool;
  }

  static void release(void* data) {
    const std::scoped_lock lock(instance().mutex);
    instance().arena.free(data);
  }

  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex);
    void* data = arena.allocate(bytes);
    return {data, data, release, at::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  std::mutex mutex;
  Arena arena;
};

}  // namespace

at::Tensor pooled_empty(at::IntArrayRef sizes, const at::TensorOptions& options) {
  if (!options.device().is_cpu()) return at::empty(sizes, options);
  const at::ScalarType type = options.dtype().toScalarType();
  if (c10::multiply_integers(sizes) * c10::elementSize(type) < kMinPooledBytes) {
    return at::detail::empty_cpu(sizes, type);
  }
  return at::detail::empty_generic(sizes, &Pool::instance(),
                                   c10::DispatchKeySet(c10::DispatchKey::CPU), type, std::nullopt);
}

size_t pooled_bytes() {
  const std::scoped_lock lock(Pool::instance().mutex);
  return Pool::instance().arena.bytes_in_use();
}

void release_pooled_buffers() {
  const std::scoped_lock lock(Pool::instance().mutex);
  Pool::instance().arena.trim();
}

}  // namespace mezzo

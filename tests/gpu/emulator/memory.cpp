#include "gpu/emulator/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <new>
#include <span>

namespace mezzo::emulator {
namespace {

constexpr size_t kAlignment = 16;

size_t round_up(size_t bytes, size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// By their first byte, from the highest down. Never destroyed: a tensor may outlive any static.
struct Mappings {
  std::mutex mutex;
  std::map<const void*, std::span<std::byte>, std::greater<>> all;
};

Mappings& mappings() {
  static auto* instance = new Mappings;
  return *instance;
}

}  // namespace

void* allocate(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = round_up(bytes, page);
  void* mapped = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED || mprotect(mapped, usable, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc();
  }
  std::memset(mapped, 0xFF, usable);
  const std::span whole(static_cast<std::byte*>(mapped), usable + page);
  const std::scoped_lock lock(mappings().mutex);
  mappings().all[mapped] = whole;
  return &whole[usable - round_up(bytes, kAlignment)];
}

void release(void* data) {
  const std::scoped_lock lock(mappings().mutex);
  const auto found = mappings().all.lower_bound(data);
  munmap(found->second.data(), found->second.size());
  mappings().all.erase(found);
}

bool is_on_device(const void* address) {
  const std::scoped_lock lock(mappings().mutex);
  const auto found = mappings().all.lower_bound(address);
  return found != mappings().all.end() && address <= &found->second.back();
}

}  // namespace mezzo::emulator

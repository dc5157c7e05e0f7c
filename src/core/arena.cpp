#include "core/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <new>
#include <span>

namespace mezzo {
namespace {

// Address space only: a page takes memory once it is written.
constexpr size_t kMinMappingBytes = size_t{1} << 30U;

size_t whole_pages(size_t bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (std::max<size_t>(bytes, 1) + page - 1) / page * page;
}

std::span<std::byte> map_pages(size_t bytes) {
  for (const size_t size : {std::max(bytes, kMinMappingBytes), bytes}) {
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) continue;
#ifdef MADV_HUGEPAGE
    madvise(data, size, MADV_HUGEPAGE);  // Only a hint.
#endif
    return {static_cast<std::byte*>(data), size};
  }
  throw std::bad_alloc();
}

}  // namespace

Arena::~Arena() {
  for (const Mapping& mapping : mappings_) munmap(mapping.start, mapping.end - mapping.start);
}

void* Arena::allocate(size_t bytes) {
  bytes = whole_pages(bytes);
  std::byte* start = nullptr;
  if (const auto tightest = free_by_size_.lower_bound({bytes, nullptr});
      tightest != free_by_size_.end()) {
    start = tightest->second;
    const size_t rest = remove_free_run(start) - bytes;
    if (rest > 0) add_free_run(start + bytes, rest);
  } else {
    start = touch_more(bytes);
  }
  lent_.emplace(start, bytes);
  in_use_ += bytes;
  return start;
}

void Arena::free(void* data) {
  auto* start = static_cast<std::byte*>(data);
  std::byte* end = start + lent_.extract(data).mapped();
  in_use_ -= end - start;

  // Two mappings may be neighbours, but a run stays within one.
  if (free_by_start_.contains(end) && !starts_mapping(end)) end += remove_free_run(end);
  const auto next = free_by_start_.lower_bound(start);
  if (next != free_by_start_.begin() && !starts_mapping(start)) {
    const auto [before, bytes] = *std::prev(next);
    if (before + bytes == start) start -= remove_free_run(before);
  }
  add_free_run(start, end - start);
}

void Arena::trim() {
  unmap_idle();
  for (const auto& [start, bytes] : free_by_start_) madvise(start, bytes, MADV_DONTNEED);
  for (Mapping& mapping : mappings_) {
    std::byte* tail = free_tail(mapping);
    if (tail != mapping.touched_end) mapping.touched_end -= remove_free_run(tail);
  }
}

size_t Arena::bytes_touched() const {
  size_t bytes = 0;
  for (const Mapping& mapping : mappings_) bytes += mapping.touched_end - mapping.start;
  return bytes;
}

// Takes a run that is longer than any free one.
std::byte* Arena::touch_more(size_t bytes) {
  for (Mapping& mapping : mappings_) {
    std::byte* start = free_tail(mapping);
    if (std::cmp_less(mapping.end - start, bytes)) continue;
    if (start != mapping.touched_end) remove_free_run(start);
    mapping.touched_end = start + bytes;
    return start;
  }
  unmap_idle();  // They are too small.
  const std::span<std::byte> pages = map_pages(bytes);
  mappings_.push_back({pages.data(), pages.data() + bytes, pages.data() + pages.size()});
  return pages.data();
}

// From where on the mapping has nothing in use.
std::byte* Arena::free_tail(const Mapping& mapping) const {
  const auto next = free_by_start_.lower_bound(mapping.touched_end);
  if (next == free_by_start_.begin()) return mapping.touched_end;
  const auto [start, bytes] = *std::prev(next);
  return start + bytes == mapping.touched_end ? start : mapping.touched_end;
}

bool Arena::starts_mapping(const std::byte* address) const {
  return std::ranges::find(mappings_, address, &Mapping::start) != mappings_.end();
}

void Arena::unmap_idle() {
  std::erase_if(mappings_, [this](const Mapping& mapping) {
    if (free_tail(mapping) != mapping.start) return false;
    remove_free_run(mapping.start);
    munmap(mapping.start, mapping.end - mapping.start);
    return true;
  });
}

void Arena::add_free_run(std::byte* start, size_t bytes) {
  free_by_start_.emplace(start, bytes);
  free_by_size_.emplace(bytes, start);
}

size_t Arena::remove_free_run(std::byte* start) {
  const size_t bytes = free_by_start_.extract(start).mapped();
  free_by_size_.erase({bytes, start});
  return bytes;
}

}  // namespace mezzo

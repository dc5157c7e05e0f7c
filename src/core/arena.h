#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace mezzo {

// Lends out runs of pages from a few large mappings. Free runs merge and split, so the pages that
// held a step's activations go on to hold its gradients, whatever the sizes. Not thread-safe.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Throws std::bad_alloc.
  void* allocate(size_t bytes);
  void free(void* data);

  // Gives the pages that are not in use back to the system.
  void trim();

  size_t bytes_in_use() const { return in_use_; }
  // How much of the mappings has ever been lent, and so may be resident.
  size_t bytes_touched() const;

 private:
  struct Mapping {
    std::byte* start;
    std::byte* touched_end;  // No page from here on has been lent.
    std::byte* end;
  };

  std::byte* touch_more(size_t bytes);
  std::byte* free_tail(const Mapping& mapping) const;
  bool starts_mapping(const std::byte* address) const;
  void unmap_idle();
  void add_free_run(std::byte* start, size_t bytes);
  size_t remove_free_run(std::byte* start);

  std::vector<Mapping> mappings_;  // Oldest first.
  // Of touched pages only.
  std::map<std::byte*, size_t> free_by_start_;
  std::set<std::pair<size_t, std::byte*>> free_by_size_;
  std::unordered_map<void*, size_t> lent_;
  size_t in_use_ = 0;
};

}  // namespace mezzo

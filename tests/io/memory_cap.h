#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace mezzo::test {

// While it is alive, allocating more than `bytes` further throws std::bad_alloc.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t bytes) {
    getrlimit(RLIMIT_AS, &original_);
    rlim_t pages = 0;
    if (!(std::ifstream("/proc/self/statm") >> pages)) return;  // Only Linux tells.
    const rlimit capped{.rlim_cur = std::min(pages * getpagesize() + bytes, original_.rlim_cur),
                        .rlim_max = original_.rlim_max};
    setrlimit(RLIMIT_AS, &capped);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &original_); }

 private:
  rlimit original_{};
};

}  // namespace mezzo::test

#include "kernels/cpu/block_schedule.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "kernels/cpu/threads.h"

namespace mezzo::kernels {
namespace {

// Some bands of one strip.
struct Region {
  int64_t strip = 0;
  int64_t first_band = 0;
  int64_t bands = 0;
  std::atomic<bool> begun;
  Counter claimed;  // Of its blocks, step by step.
};

class Schedule {
 public:
  // Strips are cut until each thread has a region.
  Schedule(const BlockGrid& grid, int64_t threads)
      : grid_(grid),
        threads_(threads),
        regions_(grid.strips * ceil_div(threads, grid.strips)),
        steps_done_(grid.strips * grid.bands) {
    const int64_t cuts = std::ssize(regions_) / grid.strips;
    for (int64_t i = 0; Region& region : regions_) {
      const int64_t cut = i / grid.strips;
      region.strip = i++ % grid.strips;
      region.first_band = grid.bands * cut / cuts;
      region.bands = grid.bands * (cut + 1) / cuts - region.first_band;
    }
  }

  void work(int64_t thread, const std::function<void(const Block&)>& run) {
    const int64_t count = std::ssize(regions_);
    for (int64_t i = 0; i < count; ++i) {
      Region& region = regions_[(count * thread / threads_ + i) % count];
      if (!region.begun.exchange(true)) work_in(region, run);
    }
    for (Region* region = &most_left(); left_in(*region) > 0; region = &most_left())
      work_in(*region, run);
  }

 private:
  void work_in(Region& region, const std::function<void(const Block&)>& run) {
    std::atomic<int64_t>& claimed = region.claimed.count;
    int64_t last_step = -1;
    for (int64_t i = claimed++; i < grid_.steps * region.bands; i = claimed++) {
      const int64_t step = i / region.bands;
      const int64_t band = region.first_band + i % region.bands;
      // The step before was claimed earlier, so some thread is running it.
      std::atomic<int64_t>& done = steps_done_[region.strip * grid_.bands + band];
      while (done.load(std::memory_order_acquire) < step) std::this_thread::yield();
      run({region.strip, step, band, step != last_step, region.first_band,
           region.first_band + region.bands});
      done.store(step + 1, std::memory_order_release);
      last_step = step;
    }
  }

  // The blocks that a second thread could help with. Those of one band run one after another.
  int64_t left_in(const Region& region) const {
    return region.bands > 1 ? grid_.steps * region.bands - region.claimed.count : 0;
  }

  Region& most_left() {
    return *std::ranges::max_element(regions_, {}, [this](const Region& r) { return left_in(r); });
  }

  BlockGrid grid_;
  int64_t threads_;
  std::vector<Region> regions_;
  std::vector<std::atomic<int64_t>> steps_done_;  // [strips, bands]
};

}  // namespace

void for_each_block(const BlockGrid& grid, const std::function<void(const Block&)>& run) {
  const int64_t threads = std::min<int64_t>(thread_count(), grid.strips * grid.bands);
  if (threads > 1) {
    Schedule schedule(grid, threads);
    parallel_for(threads, [&](int64_t thread) { schedule.work(thread, run); });
    return;
  }
  for (int64_t strip = 0; strip < grid.strips; ++strip) {
    for (int64_t step = 0; step < grid.steps; ++step) {
      for (int64_t band = 0; band < grid.bands; ++band)
        run({strip, step, band, band == 0, 0, grid.bands});
    }
  }
}

}  // namespace mezzo::kernels

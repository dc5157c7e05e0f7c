#include "kernels/cpu/block_schedule.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "kernels/cpu/threads.h"

namespace mezzo::kernels {
namespace {

class Schedule {
 public:
  explicit Schedule(const BlockGrid& grid)
      : grid_(grid), claimed_(grid.strips), steps_done_(grid.strips * grid.bands) {}

  void work(const std::function<void(const Block&)>& run) {
    while (const std::optional<int64_t> strip = choose_strip()) {
      int64_t last_step = -1;
      for (int64_t i = claimed_[*strip].count++; i < strip_size(); i = claimed_[*strip].count++) {
        const int64_t step = i / grid_.bands;
        const int64_t band = i % grid_.bands;
        // The step before was claimed earlier, so some thread is running it.
        std::atomic<int64_t>& done = steps_done_[*strip * grid_.bands + band];
        while (done.load(std::memory_order_acquire) < step) std::this_thread::yield();
        run({*strip, step, band, step != last_step});
        done.store(step + 1, std::memory_order_release);
        last_step = step;
      }
    }
  }

 private:
  struct alignas(64) Counter {
    std::atomic<int64_t> count;
  };

  int64_t strip_size() const { return grid_.steps * grid_.bands; }

  // One that no thread has begun, else the one with the most left.
  std::optional<int64_t> choose_strip() {
    if (const int64_t fresh = next_strip_++; fresh < grid_.strips) return fresh;
    if (grid_.bands == 1) return std::nullopt;  // Its blocks can only run one after another.
    const auto least =
        std::ranges::min_element(claimed_, {}, [](const Counter& c) { return c.count.load(); });
    if (least->count < strip_size()) return least - claimed_.begin();
    return std::nullopt;
  }

  BlockGrid grid_;
  std::atomic<int64_t> next_strip_ = 0;
  std::vector<Counter> claimed_;                  // [strips]
  std::vector<std::atomic<int64_t>> steps_done_;  // [strips, bands]
};

}  // namespace

void for_each_block(const BlockGrid& grid, const std::function<void(const Block&)>& run) {
  const int64_t threads = std::min<int64_t>(thread_count(), grid.strips * grid.bands);
  if (threads > 1) {
    Schedule schedule(grid);
    parallel_for(threads, [&](int64_t /*thread*/) { schedule.work(run); });
    return;
  }
  for (int64_t strip = 0; strip < grid.strips; ++strip) {
    for (int64_t step = 0; step < grid.steps; ++step) {
      for (int64_t band = 0; band < grid.bands; ++band) run({strip, step, band, band == 0});
    }
  }
}

}  // namespace mezzo::kernels

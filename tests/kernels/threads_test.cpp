#include "kernels/cpu/threads.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/cpu/block_schedule.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

class Threads : public testing::TestWithParam<int> {
 public:
  Threads() { omp_set_num_threads(GetParam()); }
  ~Threads() override { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

INSTANTIATE_TEST_SUITE_P(Counts, Threads, testing::Values(1, 2, 7));

TEST_P(Threads, EachBlockRunsOnceAfterItsStepBeforeAndWithItsPanels) {
  for (const BlockGrid grid : std::array<BlockGrid, 6>{
           {{1, 1, 1}, {3, 2, 2}, {1, 9, 1}, {1, 9, 2}, {3, 4, 16}, {20, 3, 5}}}) {
    std::vector<std::atomic<int64_t>> steps(grid.strips * grid.bands);
    std::vector<std::pair<int64_t, int64_t>> panels(GetParam(), {-1, -1});
    for_each_block(grid, [&](const Block& block) {
      auto& held = panels.at(omp_get_thread_num());
      if (block.new_panels) held = {block.strip, block.step};
      EXPECT_EQ(held, std::pair(block.strip, block.step));
      std::this_thread::yield();
      EXPECT_EQ(steps.at(block.strip * grid.bands + block.band)++, block.step);
    });
    for (const auto& count : steps) EXPECT_EQ(count, grid.steps);
  }
}

TEST_P(Threads, EachTaskRunsOnce) {
  for (const int64_t tasks : {0, 1, 2, 5, 7, 100}) {
    std::vector<std::atomic<int>> runs(tasks);
    parallel_for(tasks, [&](int64_t task) { ++runs.at(task); });
    for (const auto& count : runs) EXPECT_EQ(count, 1);
  }
}

TEST_P(Threads, ATraceSeesEveryThread) {
  const Trace trace;
#pragma omp parallel
  Trace::record({"kernel", omp_get_thread_num() == 0 ? "first" : "other"}, 10);
  EXPECT_EQ(trace.kernels().contains("kernel/other"), GetParam() > 1);
  EXPECT_EQ(trace.multiply_adds(), 10 * GetParam());
}

}  // namespace
}  // namespace mezzo::kernels

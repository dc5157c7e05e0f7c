#pragma once

#include <cstdint>
#include <functional>

namespace mezzo::kernels {

// A matrix product in blocks: strips of columns, steps along the sum, and bands of rows.
struct BlockGrid {
  int64_t strips;
  int64_t steps;
  int64_t bands;
};

struct Block {
  int64_t strip;
  int64_t step;
  int64_t band;
  bool new_panels;  // Unless this thread's last block had the same strip and step.
  // The thread is likely to take these bands, in this step and the next.
  int64_t first_band;
  int64_t end_band;
};

// Runs every block, in parallel. A thread keeps to one strip, or to its own bands of one, while
// they last, and then helps with another, so none waits for a slower one. The steps of a band run
// in order, whichever threads take them, so sums do not depend on the schedule.
void for_each_block(const BlockGrid& grid, const std::function<void(const Block&)>& run);

}  // namespace mezzo::kernels

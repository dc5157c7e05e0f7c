#include "kernels/cpu/tiles.h"

#include "kernels/cpu/survey.h"

namespace mezzo::kernels {

Tiles::Tiles(int64_t rows, int64_t cols, bool surveyed)
    : rows_(rows),
      cols_(cols),
      height_(Chunks(rows, cols).step()),
      width_(std::max<int64_t>(cols, 1)) {
  if (!surveyed) return;
  height_ = block_terms(rows);
  const int64_t block = block_terms(cols);
  const int64_t across = ceil_div(cols, block);
  const int64_t in_a_task = Chunks(bands() * across, height_ * block).step();
  width_ = block * equal_part(across, std::min(in_a_task, kMostSurveyedCols / block), 1);
}

}  // namespace mezzo::kernels

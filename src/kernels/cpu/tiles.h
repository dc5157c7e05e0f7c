#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/threads.h"

namespace mezzo::kernels {

// Rows [top, bottom) and columns [left, right) of a matrix.
struct Tile {
  int64_t band;  // Counts tiles from the top.
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;
};

// A matrix in equal tiles, one a task.
class Tiles {
 public:
  static constexpr int64_t kMostSurveyedCols = 1024;

  // A tile has whole rows or, for a matrix that is to be surveyed, whole blocks.
  Tiles(int64_t rows, int64_t cols, bool surveyed);

  int64_t bands() const { return ceil_div(rows_, height_); }

  // Runs body(tile) in parallel.
  template <class Body>
  void run(const Body& body) const {
    const int64_t across = ceil_div(cols_, width_);
    parallel_for(bands() * across, [&](int64_t task) {
      const int64_t band = task / across;
      const int64_t left = task % across * width_;
      body(Tile{band, band * height_, std::min(rows_, (band + 1) * height_), left,
                std::min(cols_, left + width_)});
    });
  }

 private:
  int64_t rows_;
  int64_t cols_;
  int64_t height_;
  int64_t width_;
};

}  // namespace mezzo::kernels

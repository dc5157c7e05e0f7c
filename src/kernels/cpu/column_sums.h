#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mezzo::kernels {

// Sums over rows that are split into chunks. Each chunk adds into its own row and the rows are
// added in order, so the result does not depend on which thread ran which chunk.
class ColumnSums {
 public:
  // With a null `total` nothing is summed and `of` returns null.
  ColumnSums(int64_t chunks, int64_t cols, float* total)
      : cols_(cols), total_(total), partial_(total != nullptr ? chunks * cols : 0) {}

  float* of(int64_t chunk) { return total_ != nullptr ? partial_.data() + chunk * cols_ : nullptr; }

  void write_total() const {
    if (total_ == nullptr) return;
    std::fill_n(total_, cols_, 0.0F);
    for (size_t start = 0; start < partial_.size(); start += cols_) {
      for (int64_t j = 0; j < cols_; ++j) total_[j] += partial_[start + j];
    }
  }

 private:
  int64_t cols_;
  float* total_;
  std::vector<float> partial_;
};

}  // namespace mezzo::kernels

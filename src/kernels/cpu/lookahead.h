#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/threads.h"
#include "kernels/operand.h"

namespace mezzo::kernels {

// Fetches a block of an operand into the cache a little at a time, while the block before it is
// being multiplied. Its runs are too short for the processor to foresee.
class Lookahead {
 public:
  Lookahead(const Operand& block, int64_t calls) {
    const Operand x = block.col_stride == 1 ? block : block.transposed();
    next_ = static_cast<const std::byte*>(x.data);
    stride_ = x.row_stride * size_of(x.dtype);
    run_bytes_ = x.cols * size_of(x.dtype);
    runs_left_ = x.rows;
    runs_a_call_ = ceil_div(x.rows, calls);
  }

  void advance() {
    constexpr int64_t kLineBytes = 64;
    for (int64_t run = std::min(runs_a_call_, runs_left_); run > 0; --run, --runs_left_) {
      for (int64_t i = 0; i < run_bytes_; i += kLineBytes)
        __builtin_prefetch(next_ + i, /*write=*/0, /*locality=*/2);
      next_ += stride_;
    }
  }

 private:
  const std::byte* next_;
  int64_t stride_;
  int64_t run_bytes_;
  int64_t runs_left_;
  int64_t runs_a_call_;
};

}  // namespace mezzo::kernels

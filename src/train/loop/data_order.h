#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "mezzo/train/rows.h"

namespace mezzo::train {

// A permutation of 0 to size - 1 that depends on its arguments alone, on any standard library.
std::vector<int64_t> shuffled_rows(int64_t size, uint64_t seed, int64_t epoch);

// Consecutive runs of `size` rows, of which the last may be short.
std::vector<Rows> split_rows(Rows rows, int64_t size);

// Which rows each step trains on. A step's window never crosses the end of an epoch.
class DataOrder {
 public:
  using Length = std::function<int64_t(int64_t row)>;

  // Given a `length`, rows of like length share a window, as with Transformers' group_by_length.
  DataOrder(int64_t rows, int64_t batch_size, int64_t accumulation, uint64_t seed,
            Length length = {});

  int64_t windows_per_epoch() const;

  // The micro-batches of a window, counted from 0 across epochs. Valid until a call for
  // another epoch.
  std::vector<Rows> window(int64_t index);

 private:
  void group_by_length();

  int64_t rows_;
  int64_t batch_size_;
  int64_t window_size_;
  uint64_t seed_;
  Length length_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;
};

}  // namespace mezzo::train

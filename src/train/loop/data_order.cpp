#include "train/loop/data_order.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <utility>

namespace mezzo::train {

std::vector<int64_t> shuffled_rows(int64_t size, uint64_t seed, int64_t epoch) {
  // The standard fixes seed_seq and the engine, but neither std::shuffle nor the distributions.
  std::seed_seq seeds{seed, seed >> 32U, static_cast<uint64_t>(epoch)};
  std::mt19937_64 random(seeds);
  std::vector<int64_t> rows(size);
  std::iota(rows.begin(), rows.end(), 0);
  // The remainder's bias is under size / 2^64.
  for (uint64_t left = rows.size(); left > 1; --left) {
    std::swap(rows[left - 1], rows[random() % left]);
  }
  return rows;
}

std::vector<Rows> split_rows(Rows rows, int64_t size) {
  std::vector<Rows> runs;
  while (!rows.empty()) {
    runs.push_back(rows.first(std::min<int64_t>(size, std::ssize(rows))));
    rows = rows.subspan(runs.back().size());
  }
  return runs;
}

DataOrder::DataOrder(int64_t rows, int64_t batch_size, int64_t accumulation, uint64_t seed,
                     Length length)
    : rows_(rows),
      batch_size_(batch_size),
      window_size_(batch_size * accumulation),
      seed_(seed),
      length_(std::move(length)) {}

// Sorts each run of up to 50 windows. The longest row comes first, to show at once if it fits.
void DataOrder::group_by_length() {
  const int64_t run = std::clamp<int64_t>(rows_ / window_size_ / 4, 1, 50) * window_size_;
  std::vector<int32_t> lengths(rows_);
  for (int64_t row = 0; row < rows_; ++row) lengths[row] = static_cast<int32_t>(length_(row));
  const auto length = [&](int64_t row) { return lengths[row]; };
  for (int64_t first = 0; first < rows_; first += run) {
    std::ranges::stable_sort(std::span(order_).subspan(first, std::min(run, rows_ - first)),
                             std::greater(), length);
  }
  std::iter_swap(order_.begin(), std::ranges::max_element(order_, {}, length));
}

int64_t DataOrder::windows_per_epoch() const {
  return (rows_ + window_size_ - 1) / window_size_;
}

std::vector<Rows> DataOrder::window(int64_t index) {
  if (const int64_t epoch = index / windows_per_epoch(); epoch != epoch_) {
    order_ = std::vector<int64_t>();  // Not two at a time.
    order_ = shuffled_rows(rows_, seed_, epoch);
    if (length_) group_by_length();
    epoch_ = epoch;
  }
  const int64_t first = (index % windows_per_epoch()) * window_size_;
  return split_rows(Rows(order_).subspan(first, std::min(window_size_, rows_ - first)),
                    batch_size_);
}

}  // namespace mezzo::train

#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace mezzo::tasks {

// The records of one batch, by their positions from 0.
using Rows = std::span<const int64_t>;

template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, Rows rows) {
  std::vector<Item> picked;
  picked.reserve(rows.size());
  for (const int64_t row : rows) picked.push_back(items[row]);
  return picked;
}

// For a record's masks or negatives, which then depend on neither its batch nor earlier steps.
// The standard fixes this engine's output, but not that of std::shuffle or the distributions.
inline std::mt19937_64 random_for_row(uint64_t seed, uint64_t epoch, uint64_t row) {
  std::seed_seq seeds{seed, seed >> 32U, epoch, row, row >> 32U};
  return std::mt19937_64(seeds);
}

}  // namespace mezzo::tasks

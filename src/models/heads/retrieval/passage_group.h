#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace mezzo {

// A positive and then negatives, `size` at most. They are drawn from `seed` and `record` alone, or
// else are the first.
template <class Item>
std::vector<Item> draw_group(const std::vector<Item>& positives, std::vector<Item> negatives,
                             size_t size, std::optional<uint64_t> seed, int64_t record) {
  std::vector<Item> group = std::move(negatives);
  group.insert(group.begin(), positives.front());
  size = std::min(size, group.size());
  if (seed) {
    // The standard fixes this engine's output, but not that of std::sample or the distributions.
    std::seed_seq seeds{*seed, *seed >> 32U, static_cast<uint64_t>(record)};
    std::mt19937_64 random(seeds);
    group.front() = positives[random() % positives.size()];
    for (size_t i = 1; i < size; ++i)
      std::swap(group[i], group[i + (random() % (group.size() - i))]);
  }
  group.resize(size);
  return group;
}

}  // namespace mezzo

#pragma once

#include <cstdint>
#include <vector>

#include "mezzo/train/rows.h"

namespace mezzo::tasks {

template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, Rows rows) {
  std::vector<Item> picked;
  picked.reserve(rows.size());
  for (const int64_t row : rows) picked.push_back(items[row]);
  return picked;
}

}  // namespace mezzo::tasks

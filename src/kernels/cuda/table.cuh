#pragma once

#include <span>
#include <vector>

#include "kernels/cuda/device.cuh"

// Shares one launch's blocks among any number of tensors.
namespace mezzo::kernels::cuda {

template <class Item>
struct Entry {
  Item item;
  int64_t first_block;

  // This block's number among those of the item.
  __device__ int64_t own_block() const { return blockIdx.x - first_block; }
};

template <class Item>
struct Table {
  // An item gets `blocks_of(item)` blocks.
  template <class Count>
  Table(Queue& queue, std::span<const Item> items, const Count& blocks_of)
      : count(std::ssize(items)) {
    std::vector<Entry<Item>> on_host;
    on_host.reserve(items.size());
    for (const Item& item : items) {
      on_host.push_back({item, blocks});
      blocks += blocks_of(item);
    }
    entries = queue.upload(std::span<const Entry<Item>>(on_host));
  }

  // The last entry that starts at or before this block.
  __device__ const Entry<Item>& of_block() const {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      (entries[middle].first_block <= int64_t{blockIdx.x} ? low : high) = middle;
    }
    return entries[low];
  }

  const Entry<Item>* entries = nullptr;
  int64_t count;
  int64_t blocks = 0;
};

}  // namespace mezzo::kernels::cuda

#include "kernels/cuda/optimizer.h"

#include <vector>

#include "kernels/cuda/device.cuh"

namespace mezzo::kernels::cuda {
namespace {

constexpr int64_t kChunk = 16384;  // The elements of a block.

// A tensor's values, and the blocks that take them.
template <class Tensor>
struct Entry {
  Tensor tensor;
  int64_t size;
  int64_t first_block;
};

template <class Tensor>
struct Table {
  const Entry<Tensor>* entries;
  int64_t count;
  int64_t blocks;

  // The last entry that starts at or before this block.
  __device__ const Entry<Tensor>& of_block() const {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      (entries[middle].first_block <= int64_t{blockIdx.x} ? low : high) = middle;
    }
    return entries[low];
  }
};

template <class Tensor>
Table<Tensor> upload_table(Queue& queue, std::vector<Entry<Tensor>> entries) {
  int64_t blocks = 0;
  for (Entry<Tensor>& entry : entries) {
    entry.first_block = blocks;
    blocks += blocks_for(entry.size, kChunk);
  }
  return {queue.upload(std::span<const Entry<Tensor>>(entries)), std::ssize(entries), blocks};
}

// This thread's elements are begin, begin + kThreads and so on.
struct Chunk {
  template <class Tensor>
  __device__ explicit Chunk(const Entry<Tensor>& entry)
      : begin((blockIdx.x - entry.first_block) * kChunk + thread_index()),
        end(least((blockIdx.x - entry.first_block + 1) * kChunk, entry.size)) {}

  int64_t begin;
  int64_t end;
};

struct Measuring {
  Table<const float*> table;
  double* of_blocks;   // [blocks, 2]
  double* of_tensors;  // [tensors, 2]
};

__device__ inline void write_magnitude(float largest, double squares, double* rows) {
  largest = over_block<Max>(largest);
  squares = over_block<Sum>(squares);
  if (thread_index() != 0) return;
  rows[2 * int64_t{blockIdx.x}] = largest;
  rows[2 * int64_t{blockIdx.x} + 1] = squares;
}

// In fp64, which holds the square of any finite gradient.
__global__ void __launch_bounds__(kThreads) measure_chunks(Measuring args) {
  const Entry<const float*> entry = args.table.of_block();
  const Chunk chunk(entry);
  float largest = 0;
  double squares = 0;
#pragma unroll 8
  for (int64_t i = chunk.begin; i < chunk.end; i += kThreads) {
    const double value = entry.tensor[i];
    largest = fmaxf(largest, fabsf(entry.tensor[i]));
    squares += value * value;
  }
  write_magnitude(largest, squares, args.of_blocks);
}

// A block takes a tensor.
__global__ void __launch_bounds__(kThreads) join_chunks(Measuring args) {
  const Entry<const float*> entry = args.table.entries[blockIdx.x];
  const double* own = args.of_blocks + 2 * entry.first_block;
  float largest = 0;
  double squares = 0;
  for (int64_t i = thread_index(); i < blocks_for(entry.size, kChunk); i += kThreads) {
    largest = fmaxf(largest, static_cast<float>(own[2 * i]));
    squares += own[2 * i + 1];
  }
  write_magnitude(largest, squares, args.of_tensors);
}

struct Updating {
  Table<AdamWTensor> table;
  float grad_factor;
  float mean_rate;
  float beta2;
  float variance_rate;
  float eps;
};

__global__ void __launch_bounds__(kThreads) update_chunks(Updating args) {
  const Entry<AdamWTensor> entry = args.table.of_block();
  const AdamWTensor& t = entry.tensor;
  float* weight = t.weight.data();
  const Chunk chunk(entry);
  for (int64_t i = chunk.begin; i < chunk.end; i += kThreads) {
    const float g = t.grad[i] * args.grad_factor;
    const float mean = t.mean[i] + args.mean_rate * (g - t.mean[i]);
    const float variance = args.beta2 * t.variance[i] + args.variance_rate * g * g;
    weight[i] = weight[i] * t.decay -
                t.step_size * mean / (sqrtf(variance) * t.variance_correction + args.eps);
    t.mean[i] = mean;
    t.variance[i] = variance;
  }
}

}  // namespace

void magnitudes(Queue& queue, std::span<const std::span<float>> tensors, double* out) {
  std::vector<Entry<const float*>> entries;
  for (const std::span<float> tensor : tensors) {
    entries.push_back({tensor.data(), std::ssize(tensor), 0});
  }
  Measuring args{upload_table(queue, std::move(entries)), nullptr, nullptr};
  args.of_blocks = static_cast<double*>(queue.scratch(2 * args.table.blocks * sizeof(double)));
  args.of_tensors = out;
  launch(queue, "magnitudes", measure_chunks, args.table.blocks, args);
  launch(queue, "magnitudes", join_chunks, args.table.count, args);
}

void adamw(Queue& queue, std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants) {
  std::vector<Entry<AdamWTensor>> entries;
  for (const AdamWTensor& tensor : tensors) {
    entries.push_back({tensor, std::ssize(tensor.weight), 0});
  }
  const Updating args{upload_table(queue, std::move(entries)), grad_factor,
                      static_cast<float>(1 - constants.beta1), static_cast<float>(constants.beta2),
                      static_cast<float>(1 - constants.beta2), static_cast<float>(constants.eps)};
  launch(queue, "adamw", update_chunks, args.table.blocks, args);
}

}  // namespace mezzo::kernels::cuda

#include "kernels/cuda/optimizer.h"

#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/table.cuh"

namespace mezzo::kernels::cuda {
namespace {

constexpr int64_t kChunk = 16384;  // The elements of a block.

// Calls `use(place)` for this thread's packs of a flat tensor.
template <class Use>
__device__ __forceinline__ void each_pack_of_chunk(int64_t chunk, size_t size, const Use& use) {
  const int64_t end = least((chunk + 1) * kChunk, static_cast<int64_t>(size));
#pragma unroll 2
  for (int64_t i = chunk * kChunk + int64_t{thread_index()} * kPack; i < end;
       i += int64_t{kThreads} * kPack) {
    use(Place(0, i, end));
  }
}

__host__ __device__ int64_t chunks_of(std::span<float> tensor) {
  return blocks_for(static_cast<int64_t>(tensor.size()), kChunk);
}

struct Measuring {
  Table<std::span<float>> table;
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
  const Entry<std::span<float>> entry = args.table.of_block();
  float largest = 0;
  double squares = 0;
  each_pack_of_chunk(entry.own_block(), entry.item.size(), [&](Place at) {
    const Pack values = read(entry.item.data(), 0, at);
    largest = fmaxf(largest, largest_of(values));
    each_value([&](int i) { squares += double{values[i]} * values[i]; });
  });
  write_magnitude(largest, squares, args.of_blocks);
}

// A block takes a tensor.
__global__ void __launch_bounds__(kThreads) join_chunks(Measuring args) {
  const Entry<std::span<float>> entry = args.table.entries[blockIdx.x];
  const double* own = args.of_blocks + 2 * entry.first_block;
  float largest = 0;
  double squares = 0;
  for (int64_t i = thread_index(); i < chunks_of(entry.item); i += kThreads) {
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
  const AdamWTensor& t = entry.item;
  each_pack_of_chunk(entry.own_block(), t.weight.size(), [&](Place at) {
    const Pack grad = read(t.grad, 0, at);
    Pack mean = read(t.mean, 0, at);
    Pack variance = read(t.variance, 0, at);
    Pack weight = read(t.weight.data(), 0, at);
    each_value([&](int i) {
      const float g = grad[i] * args.grad_factor;
      mean[i] += args.mean_rate * (g - mean[i]);
      variance[i] = args.beta2 * variance[i] + args.variance_rate * g * g;
      weight[i] = weight[i] * t.decay -
                  t.step_size * mean[i] / (sqrtf(variance[i]) * t.variance_correction + args.eps);
    });
    write(mean, t.mean, 0, at);
    write(variance, t.variance, 0, at);
    write(weight, t.weight.data(), 0, at);
  });
}

}  // namespace

void magnitudes(Queue& queue, std::span<const std::span<float>> tensors, double* out) {
  Measuring args{Table(queue, tensors, chunks_of), nullptr, nullptr};
  args.of_blocks = static_cast<double*>(queue.scratch(2 * args.table.blocks * sizeof(double)));
  args.of_tensors = out;
  launch(queue, "magnitudes", measure_chunks, args.table.blocks, args);
  launch(queue, "magnitudes", join_chunks, args.table.count, args);
}

void adamw(Queue& queue, std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants) {
  const Updating args{
      Table(queue, tensors, [](const AdamWTensor& t) { return chunks_of(t.weight); }),
      grad_factor,
      static_cast<float>(1 - constants.beta1),
      static_cast<float>(constants.beta2),
      static_cast<float>(1 - constants.beta2),
      static_cast<float>(constants.eps)};
  launch(queue, "adamw", update_chunks, args.table.blocks, args);
}

}  // namespace mezzo::kernels::cuda

#pragma once

#include "kernels/cuda/pack.cuh"
#include "kernels/lost_rows.h"

// How a block goes over its part of a matrix, to measure the values or to write them.
// `function(place)` gives an array with a pack for each output. Every thread of the block must call
// what is here.
namespace mezzo::kernels::cuda {

// The columns that a warp covers with a pack for each lane.
inline constexpr int kStrip = kLanes * kPack;
static_assert(kStrip == kThreads);

// Given each thread's pack of a strip, thread t gets the result for the strip's column t.
template <class Combine>
__device__ __forceinline__ float down_columns(const Pack& own) {
  constexpr int kPadded = kLanes + 4;  // Spreads both the writes and the reads over the banks.
  __shared__ std::array<std::array<float, size_t{kPack} * kPadded>, kWarps> of_warp;
  __syncthreads();  // The previous call has been read.
  each_value([&](int i) { of_warp[warp_index()][i * kPadded + lane_index()] = own[i]; });
  __syncthreads();
  const int at = thread_index() % kPack * kPadded + thread_index() / kPack;
  float result = of_warp[0][at];
#pragma unroll
  for (int warp = 1; warp < kWarps; ++warp) result = Combine()(result, of_warp[warp][at]);
  return result;
}

// A strip of some rows. The warps take the rows in turn.
struct Patch {
  static constexpr int kRows = 32;

  __host__ __device__ static int64_t count(Shape shape) {
    return blocks_for(shape.rows, kRows) * blocks_for(shape.cols, kStrip);
  }

  __device__ static Patch of(Shape shape, int64_t index) {
    const auto across = static_cast<uint32_t>(blocks_for(shape.cols, kStrip));
    const int64_t row = int64_t{static_cast<uint32_t>(index) / across} * kRows;
    return {row, least(row + kRows, shape.rows),
            int64_t{static_cast<uint32_t>(index) % across} * kStrip, shape.cols};
  }

  __device__ bool is_first() const { return first_row == 0 && first_column == 0; }

  template <class Body>
  __device__ __forceinline__ void each_pack(const Body& body) const {
#pragma unroll 1
    for (int64_t row = first_row + warp_index(); row < end_row; row += kWarps) {
      body(Place(row, first_column + int64_t{lane_index()} * kPack, cols));
    }
  }

  // Blocks add in no fixed order. Does nothing with null.
  __device__ __forceinline__ void add_to_columns(const Pack& own, float* sums) const {
    if (sums == nullptr) return;
    const float sum = down_columns<Sum>(own);
    const int64_t column = first_column + thread_index();
    if (column < cols) atomicAdd(sums + column, sum);
  }

  // Given each thread's largest magnitudes. Leaves out the rows.
  __device__ __forceinline__ void raise_maxima(const Pack& own, const Maxima& maxima) const {
    if (maxima.all == nullptr) return;
    const float of_column = down_columns<Max>(own);
    const int64_t column = first_column + thread_index();
    if (maxima.columns != nullptr && column < cols) raise(maxima.columns + column, of_column);
    const float of_patch = over_block<Max>(column < cols ? of_column : 0);
    if (thread_index() == 0) raise(maxima.all, of_patch);
  }

  int64_t first_row;
  int64_t end_row;
  int64_t first_column;
  int64_t cols;
};

template <class Function, size_t Outputs>
__device__ __forceinline__ void measure_patch(const Patch& patch, const Function& function,
                                              const std::array<Maxima, Outputs>& maxima) {
  std::array<Pack, Outputs> largest{};
  patch.each_pack([&](Place at) {
    const std::array<Pack, Outputs> values = function(at);
#pragma unroll
    for (size_t n = 0; n < Outputs; ++n) {
      each_value([&](int i) { largest[n][i] = fmaxf(largest[n][i], fabsf(values[n][i])); });
      if (maxima[n].rows == nullptr) continue;
      const float of_row = over_warp<Max>(largest_of(values[n]));
      if (lane_index() == 0) raise(maxima[n].rows + at.row, of_row);
    }
  });
#pragma unroll
  for (size_t n = 0; n < Outputs; ++n) patch.raise_maxima(largest[n], maxima[n]);
}

// A product of scales may underflow. The values that it stands for then become zeros, not NaN.
__device__ inline float inverse_of(float scale) {
  return scale < std::numeric_limits<float>::min() ? 0 : 1 / scale;
}

struct PatchOutput {
  Target values{};
  float scale = 1;
  float* column_sums = nullptr;       // [cols], or null. Added to.
  const float* row_maxima = nullptr;  // Given these, a row that is lost becomes NaN.
};

template <class Function, size_t Outputs>
__device__ __forceinline__ void write_patch(const Patch& patch, const Function& function,
                                            const std::array<PatchOutput, Outputs>& outputs) {
  std::array<Pack, Outputs> sums{};
  patch.each_pack([&](Place at) {
    std::array<Pack, Outputs> values = function(at);
#pragma unroll
    for (size_t n = 0; n < Outputs; ++n) {
      const PatchOutput& to = outputs[n];
      each_value([&](int i) { sums[n][i] += values[n][i]; });
      if (at.column == 0 && to.row_maxima != nullptr && is_lost(to.row_maxima[at.row], to.scale)) {
        values[n][0] = kNan;
      }
      write(values[n], inverse_of(to.scale), to.values, at);
    }
  });
#pragma unroll
  for (size_t n = 0; n < Outputs; ++n) {
    patch.add_to_columns(sums[n], outputs[n].column_sums);
    if (patch.is_first() && thread_index() == 0) publish_scale(outputs[n].scale, outputs[n].values);
  }
}

template <class Function>
struct Mapping {
  Function function;
  Shape shape;
  Target out;
};

template <class Function>
__global__ void __launch_bounds__(kThreads) map_patches(Mapping<Function> args) {
  write_patch(Patch::of(args.shape, blockIdx.x), args.function, std::array{PatchOutput{args.out}});
}

// Writes a function's one output, with no scale.
template <class Function>
void map_rows(Queue& queue, const char* name, Shape shape, const Function& function, Target out) {
  launch(queue, name, map_patches<Function>, Patch::count(shape), {function, shape, out});
}

}  // namespace mezzo::kernels::cuda

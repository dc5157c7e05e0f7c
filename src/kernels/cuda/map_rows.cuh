#pragma once

#include "kernels/cuda/device.cuh"

// One kernel for everything that is computed an element at a time, then rounded or summed over the
// rows. `function.fetch(row, column)` reads an element's inputs, and `function(inputs, row,
// column)` gives an array with a value for each output.
namespace mezzo::kernels::cuda {

struct MapOutput {
  Target values{};               // [rows, cols], or null.
  float* column_sums = nullptr;  // [cols], or null. Added up in no fixed order.
};

// For a function whose `fetch` gives the values already.
struct AsFetched {
  template <class Values>
  __device__ Values operator()(const Values& values, int64_t /*row*/, int64_t /*column*/) const {
    return values;
  }
};

namespace map {

// A block takes a square tile, and each of its threads a run of rows in one column.
inline constexpr int kSide = 64;
inline constexpr int kRun = kSide * kSide / kThreads;
inline constexpr int kMostMeasuringBlocks = 1024;

template <class Function, size_t Outputs>
struct Arguments {
  Function function;
  Shape shape;
  std::array<MapOutput, Outputs> outputs;
  float* maxima;  // [Outputs, measuring_blocks]
  int measuring_blocks;
};

__host__ __device__ inline int64_t tiles_of(Shape shape) {
  return blocks_for(shape.rows, kSide) * blocks_for(shape.cols, kSide);
}

// This thread's part of a tile.
struct Run {
  __device__ Run(Shape shape, int64_t tile) {
    const int64_t across = blocks_for(shape.cols, kSide);
    column = tile % across * kSide + thread_index() % kSide;
    begin = tile / across * kSide + int64_t{thread_index() / kSide} * kRun;
    end = column < shape.cols ? least(begin + kRun, shape.rows) : begin;
  }

  // Calls `use(row, values)` for each row. A thread's loads are all under way before it needs one.
  template <class Function, class Use>
  __device__ __forceinline__ void evaluate(const Function& function, const Use& use) const {
    if (begin >= end) return;
    std::array<decltype(function.fetch(0, 0)), kRun> inputs;
#pragma unroll
    for (int r = 0; r < kRun; ++r) inputs[r] = function.fetch(least(begin + r, end - 1), column);
#pragma unroll
    for (int r = 0; r < kRun; ++r) {
      if (begin + r < end) use(begin + r, function(inputs[r], begin + r, column));
    }
  }

  int64_t column;
  int64_t begin;
  int64_t end;
};

template <class Function, size_t Outputs>
__global__ void __launch_bounds__(kThreads) measure(Arguments<Function, Outputs> args) {
  std::array<float, Outputs> largest{};
  for (int64_t tile = blockIdx.x; tile < tiles_of(args.shape); tile += gridDim.x) {
    Run(args.shape, tile).evaluate(args.function, [&](int64_t /*row*/, const auto& values) {
      for (size_t i = 0; i < Outputs; ++i) largest[i] = fmaxf(largest[i], fabsf(values[i]));
    });
  }
  for (size_t i = 0; i < Outputs; ++i) {
    const float of_block = over_block<Max>(largest[i]);
    if (thread_index() == 0) args.maxima[i * gridDim.x + blockIdx.x] = of_block;
  }
}

// Each block finishes the search for the maximum itself, which spares a launch.
__device__ inline float inverse_scale(const float* maxima, int count, float* scale) {
  if (scale == nullptr) return 1;
  float largest = 0;
  for (int i = thread_index(); i < count; i += kThreads) largest = fmaxf(largest, maxima[i]);
  const float chosen = range_scale(over_block<Max>(largest));
  if (blockIdx.x == 0 && thread_index() == 0) *scale = chosen;
  return 1 / chosen;
}

template <class Function, size_t Outputs>
__global__ void __launch_bounds__(kThreads) write(Arguments<Function, Outputs> args) {
  std::array<float, Outputs> inverse{};
#pragma unroll
  for (size_t i = 0; i < Outputs; ++i) {
    inverse[i] = inverse_scale(args.maxima + i * args.measuring_blocks, args.measuring_blocks,
                               args.outputs[i].values.scale);
  }
  const Run run(args.shape, blockIdx.x);
  std::array<float, Outputs> sums{};
  run.evaluate(args.function, [&](int64_t row, const auto& values) {
#pragma unroll
    for (size_t i = 0; i < Outputs; ++i) {
      sums[i] += values[i];
      const Target& to = args.outputs[i].values;
      if (to.data != nullptr) store(values[i] * inverse[i], to, row * args.shape.cols + run.column);
    }
  });
#pragma unroll
  for (size_t i = 0; i < Outputs; ++i) {
    float* total = args.outputs[i].column_sums;
    if (total != nullptr && run.begin < run.end) atomicAdd(total + run.column, sums[i]);
  }
}

}  // namespace map

// With a range scale to choose, the function runs twice: its values are never stored in fp32.
template <class Function, size_t Outputs>
void map_rows(Queue& queue, const char* name, Shape shape, const Function& function,
              const std::array<MapOutput, Outputs>& outputs) {
  bool measures = false;
  for (const MapOutput& output : outputs) {
    clear(queue, output.column_sums, shape.cols);
    measures = measures || output.values.scale != nullptr;
  }
  const int64_t tiles = map::tiles_of(shape);
  map::Arguments<Function, Outputs> args{function, shape, outputs, nullptr, 0};
  if (measures) {
    args.measuring_blocks = static_cast<int>(least(tiles, map::kMostMeasuringBlocks));
    args.maxima =
        static_cast<float*>(queue.scratch(Outputs * args.measuring_blocks * sizeof(float)));
    launch(queue, name, map::measure<Function, Outputs>, args.measuring_blocks, args);
  }
  launch(queue, name, map::write<Function, Outputs>, tiles, args);
}

}  // namespace mezzo::kernels::cuda

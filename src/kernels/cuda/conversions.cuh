#pragma once

#include <algorithm>

#include "kernels/cuda/patch.cuh"
#include "kernels/cuda/rounding.h"
#include "kernels/cuda/table.cuh"

// What the kernels that convert matrices share. They differ in how they choose the scales.
namespace mezzo::kernels::cuda {

// A few matrices, which travel as a kernel's arguments.
template <size_t Most>
struct Few {
  explicit Few(std::span<const Conversion> given) {
    std::ranges::copy(given, matrices.begin());
    for (size_t i = 0; i < Most; ++i) {
      first_blocks[i] = blocks;
      blocks += Patch::count(matrices[i].shape);
    }
  }

  __device__ int index_of_block() const {
    int index = 0;
#pragma unroll
    for (size_t i = 1; i < Most; ++i) index += first_blocks[i] <= int64_t{blockIdx.x} ? 1 : 0;
    return index;
  }

  __device__ Entry<Conversion> of_block() const {
    return {matrices[index_of_block()], first_blocks[index_of_block()]};
  }

  std::array<Conversion, Most> matrices{};
  std::array<int64_t, Most> first_blocks{};
  int64_t blocks = 0;
};

// This block's patch of a matrix.
__device__ __forceinline__ void convert_patch(const Entry<Conversion>& entry, float scale,
                                              const Dropout* dropout = nullptr) {
  const Conversion& x = entry.item;
  const auto values = [&](Place at) {
    const Pack given = read(x.from, at);
    return std::array<Pack, 1>{dropout != nullptr ? dropped(given, *dropout, at) : given};
  };
  const float* row_maxima = x.marks_lost_rows ? x.maxima.rows : nullptr;
  write_patch(Patch::of(x.shape, entry.own_block()), values,
              std::array{PatchOutput{x.to, scale, x.column_sums, row_maxima}});
}

}  // namespace mezzo::kernels::cuda

#pragma once

#include <mma.h>

#include <type_traits>

#include "kernels/cuda/device.cuh"

// Square matrices that a block holds in its registers, and their products.
namespace mezzo::kernels::cuda {

inline constexpr int kTile = 64;
// So many that a thread's share of the backward pass's tiles fits in its registers. The kernels ask
// for one block at a time, or the compiler would spill to fit two.
inline constexpr int kTileWarps = 16;
inline constexpr int kTileThreads = kTileWarps * kLanes;
inline constexpr int kOwnRows = kTile / kTileWarps;
inline constexpr int kOwnColumns = kTile / kLanes;

// A warp owns a run of rows, so a row is reduced by shuffles. A lane owns every 32nd column, so
// reads and writes of a row coalesce.
__device__ inline int tile_row(int own) {
  return warp_index() * kOwnRows + own;
}

__device__ inline int tile_column(int own) {
  return own * kLanes + lane_index();
}

// This thread's part of a tile, and of a column vector.
using Tile = std::array<std::array<float, kOwnColumns>, kOwnRows>;
using RowValues = std::array<float, kOwnRows>;

// Both loops are unrolled, or the tiles that they index would not stay in registers.
template <class Body>
__device__ __forceinline__ void each_row(const Body& body) {
#pragma unroll
  for (int r = 0; r < kOwnRows; ++r) body(r);
}

template <class Body>
__device__ __forceinline__ void each_element(const Body& body) {
  each_row([&](int r) {
#pragma unroll
    for (int c = 0; c < kOwnColumns; ++c) body(r, c);
  });
}

// Another column of one of this warp's rows, or 0 outside the tile. Every lane must call it.
__device__ inline float pick(const std::array<float, kOwnColumns>& row, int column) {
  static_assert(kOwnColumns == 2);
  const int lane = column & (kLanes - 1);
  const float low = __shfl_sync(kAllLanes, row[0], lane);
  const float high = __shfl_sync(kAllLanes, row[1], lane);
  if (column < 0 || column >= kTile) return 0;
  return column < kLanes ? low : high;
}

// Part of a matrix in global memory. A tile that reaches outside it has zeros there.
template <class T>
struct Window {
  T* data;
  int stride;
  int rows;
  int cols;
  int row = 0;  // Where the tile starts; may be negative.
  int col = 0;

  __device__ Window at(int first_row, int first_col) const {
    return {data, stride, rows, cols, first_row, first_col};
  }
  __device__ bool has(int i, int j) const {
    return row + i >= 0 && row + i < rows && col + j < cols;
  }
  __device__ T& operator()(int i, int j) const { return data[int64_t{row + i} * stride + col + j]; }
};

// A tile's values, to be rounded to an operand after multiplying them by `factor`.
struct Rounded {
  const Tile& values;
  float factor;
};

// Tensor cores take fp16 from sm_70 on, and bf16 from sm_80. Anything else is multiplied in fp32.
#ifdef __CUDA_ARCH__
inline constexpr int kArchitecture = __CUDA_ARCH__;
#else
inline constexpr int kArchitecture = 0;
#endif
template <class T>
inline constexpr bool kHasTensorCores = (std::is_same_v<T, __half> && kArchitecture >= 700) ||
                                        (std::is_same_v<T, __nv_bfloat16> && kArchitecture >= 800);

enum class Form : std::uint8_t { ab, ab_transposed, a_transposed_b };

// The shared memory of a product: its operands, and then in their place the result. At most 34 KB.
template <class T>
class Multiplier {
 public:
  __device__ static Multiplier& of_block() {
    __shared__ Multiplier instance;
    return instance;
  }

  // sum += factor * a b. Every thread of the block must call it.
  template <Form How, class A>
  __device__ __forceinline__ void add(const A& a, const Window<const T>& b, float factor,
                                      Tile& sum) {
    __syncthreads();  // The previous product has been read.
    stage(a, operand(0));
    stage(b, operand(1));
    __syncthreads();
    Tile product{};
    if constexpr (kHasTensorCores<T>) {
      on_tensor_cores<How>(product);
    } else {
      in_fp32<How>(product);
    }
    each_element([&](int r, int c) { sum[r][c] += factor * product[r][c]; });
  }

 private:
  static constexpr int kVector = 16 / static_cast<int>(sizeof(T));
  // The padding spreads a column over the banks, and keeps rows aligned as WMMA requires.
  static constexpr int kStride = kTile + kVector;

  __device__ T* operand(int index) {
    return reinterpret_cast<T*>(storage_.data()) + int64_t{index} * kTile * kStride;
  }

  __device__ __forceinline__ static void stage(const Rounded& from, T* to) {
    each_element([&](int r, int c) {
      store(from.values[r][c] * from.factor, to[tile_row(r) * kStride + tile_column(c)]);
    });
  }

  // Sixteen bytes at a time where they are aligned.
  __device__ static void stage(const Window<const T>& from, T* to) {
    for (int first = thread_index() * kVector; first < kTile * kTile;
         first += kTileThreads * kVector) {
      const int i = first / kTile;
      const int j = first % kTile;
      T* pack = to + int64_t{i} * kStride + j;
      if (!from.has(i, j)) {
        *reinterpret_cast<uint4*>(pack) = uint4{};
      } else if (from.has(i, j + kVector - 1) &&
                 reinterpret_cast<uintptr_t>(&from(i, j)) % 16 == 0) {
        *reinterpret_cast<uint4*>(pack) = *reinterpret_cast<const uint4*>(&from(i, j));
      } else {
#pragma unroll 1
        for (int k = 0; k < kVector; ++k) pack[k] = from.has(i, j + k) ? from(i, j + k) : T{};
      }
    }
  }

  // Where element (i, k) of the left factor lies, and (k, j) of the right one.
  template <Form How>
  __device__ const T* left(int i, int k) {
    return operand(0) + (How == Form::a_transposed_b ? k * kStride + i : i * kStride + k);
  }
  template <Form How>
  __device__ const T* right(int k, int j) {
    return operand(1) + (How == Form::ab_transposed ? j * kStride + k : k * kStride + j);
  }

  __device__ static float widen(float x) { return x; }
  __device__ static float widen(__half x) { return __half2float(x); }
  __device__ static float widen(__nv_bfloat16 x) { return __bfloat162float(x); }

  template <Form How>
  __device__ __forceinline__ void in_fp32(Tile& product) {
#pragma unroll 1
    for (int k = 0; k < kTile; ++k) {
      each_element([&](int r, int c) {
        product[r][c] += widen(*left<How>(tile_row(r), k)) * widen(*right<How>(k, tile_column(c)));
      });
    }
  }

  // A warp computes one square of 16 by 16.
  template <Form How>
  __device__ __forceinline__ void on_tensor_cores([[maybe_unused]] Tile& product) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
    namespace wmma = nvcuda::wmma;
    constexpr int kSide = 16;
    using Left = std::conditional_t<How == Form::a_transposed_b, wmma::col_major, wmma::row_major>;
    using Right = std::conditional_t<How == Form::ab_transposed, wmma::col_major, wmma::row_major>;
    constexpr int kAcross = kTile / kSide;
    static_assert(kAcross * kAcross == kTileWarps);
    const int row = warp_index() / kAcross * kSide;
    const int column = warp_index() % kAcross * kSide;

    wmma::fragment<wmma::accumulator, kSide, kSide, kSide, float> sum;
    wmma::fill_fragment(sum, 0.0F);
#pragma unroll 1
    for (int k = 0; k < kTile; k += kSide) {
      wmma::fragment<wmma::matrix_a, kSide, kSide, kSide, T, Left> a;
      wmma::fragment<wmma::matrix_b, kSide, kSide, kSide, T, Right> b;
      wmma::load_matrix_sync(a, left<How>(row, k), kStride);
      wmma::load_matrix_sync(b, right<How>(k, column), kStride);
      wmma::mma_sync(sum, a, b, sum);
    }
    __syncthreads();  // The result overwrites the operands.
    auto* result = reinterpret_cast<float*>(storage_.data());
    wmma::store_matrix_sync(&result[row * kStride + column], sum, kStride, wmma::mem_row_major);
    __syncthreads();
    each_element(
        [&](int r, int c) { product[r][c] = result[tile_row(r) * kStride + tile_column(c)]; });
#endif
  }

  alignas(32) std::array<std::byte, sizeof(T) * 2 * kTile * kStride> storage_;
};

}  // namespace mezzo::kernels::cuda

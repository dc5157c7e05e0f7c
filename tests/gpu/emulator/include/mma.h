#pragma once

// WMMA leaves it open which lane holds what, so here lane 0 holds everything.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <array>
#include <type_traits>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

inline constexpr int kSide = 16;

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M == kSide && N == kSide && K == kSide);
  std::array<std::array<float, kSide>, kSide> values;
};

using Sums = fragment<accumulator, kSide, kSide, kSide, float>;

inline bool holds_fragments() {
  return threadIdx.x % 32 == 0;
}

template <class T>
void require_aligned(const T* data, unsigned stride) {
  mezzo::emulator::require(
      reinterpret_cast<uintptr_t>(data) % 32 == 0 && stride * sizeof(T) % 16 == 0,
      "WMMA needs a pointer aligned to 32 bytes and a stride to 16");
}

inline void fill_fragment(Sums& sums, float value) {
  if (!holds_fragments()) return;
  for (auto& row : sums.values) row.fill(value);
}

template <class Use, class T, class Layout>
void load_matrix_sync(fragment<Use, kSide, kSide, kSide, T, Layout>& to, const T* from,
                      unsigned stride) {
  if (!holds_fragments()) return;
  require_aligned(from, stride);
  for (unsigned i = 0; i < kSide; ++i) {
    for (unsigned j = 0; j < kSide; ++j) {
      const T x = from[std::is_same_v<Layout, row_major> ? i * stride + j : j * stride + i];
      if constexpr (std::is_same_v<T, __half>) {
        to.values[i][j] = __half2float(x);
      } else {
        to.values[i][j] = __bfloat162float(x);
      }
    }
  }
}

template <class T, class Left, class Right>
void mma_sync(Sums& out, const fragment<matrix_a, kSide, kSide, kSide, T, Left>& a,
              const fragment<matrix_b, kSide, kSide, kSide, T, Right>& b, const Sums& start) {
  if (!holds_fragments()) return;
  for (int i = 0; i < kSide; ++i) {
    std::array<float, kSide> row = start.values[i];
    for (int k = 0; k < kSide; ++k) {
      for (int j = 0; j < kSide; ++j) row[j] += a.values[i][k] * b.values[k][j];
    }
    out.values[i] = row;
  }
}

inline void store_matrix_sync(float* to, const Sums& sums, unsigned stride, layout_t) {
  if (!holds_fragments()) return;
  require_aligned(to, stride);
  for (unsigned i = 0; i < kSide; ++i) {
    for (unsigned j = 0; j < kSide; ++j) to[i * stride + j] = sums.values[i][j];
  }
}

}  // namespace nvcuda::wmma

#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifdef __CUDACC__
#define MEZZO_ON_ANY_DEVICE __host__ __device__
#else
#define MEZZO_ON_ANY_DEVICE
#endif

namespace mezzo::kernels {

enum class Dtype : std::uint8_t { fp32, fp16, bf16 };

constexpr int64_t size_of(Dtype dtype) {
  return dtype == Dtype::fp32 ? 4 : 2;
}

constexpr std::string_view to_string(Dtype dtype) {
  if (dtype == Dtype::fp32) return "fp32";
  return dtype == Dtype::fp16 ? "fp16" : "bf16";
}

// Range scaling stores an operand's bound in [2^14, 2^15). The spare binade below fp16's limit of
// 65,504 lets values exceed their bound by a factor of up to 1.99.
inline constexpr int kBoundExponent = 15;
// Keeps a scale and its inverse normal fp32 numbers.
inline constexpr int kMinScaleExponent = -126;

// The power of two to divide by before rounding to fp16, for magnitudes of up to `bound`.
MEZZO_ON_ANY_DEVICE inline float range_scale(float bound) {
  if (bound == 0 || !std::isfinite(bound)) return 1;
  int exponent = 0;
  std::frexp(bound, &exponent);
  return std::ldexp(1.0F, std::max(exponent - kBoundExponent, int{kMinScaleExponent}));
}

// What an integer product needs to know of an operand. See cpu/survey.h.
struct Survey {
  const uint16_t* of_rows = nullptr;
  const uint16_t* of_cols = nullptr;
};

// A matrix to read: element (i, j) is `scale * data[i * row_stride + j * col_stride]`. One of the
// strides is 1.
struct Operand {
  const void* data = nullptr;
  Dtype dtype = Dtype::fp32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_stride = cols;
  int64_t col_stride = 1;
  float scale = 1;
  bool as_integers = false;  // If both operands are fp16, their product is computed in int16.
  Survey survey{};           // May be null.

  Operand transposed() const {
    return {data,  dtype,       cols,
            rows,  col_stride,  row_stride,
            scale, as_integers, {survey.of_cols, survey.of_rows}};
  }

  Operand block(int64_t row, int64_t col, int64_t block_rows, int64_t block_cols) const {
    const int64_t offset = (row * row_stride + col * col_stride) * size_of(dtype);
    const std::byte* start = static_cast<const std::byte*>(data) + offset;
    return {start, dtype, block_rows, block_cols, row_stride, col_stride, scale, as_integers};
  }
};

// A dense array to write: it receives `value / scale`, rounded to `dtype`.
struct Narrowed {
  void* data = nullptr;
  Dtype dtype = Dtype::fp32;
  float scale = 1;
  uint16_t* survey = nullptr;  // Room for the survey of a matrix in fp16, if one is wanted.
};

}  // namespace mezzo::kernels

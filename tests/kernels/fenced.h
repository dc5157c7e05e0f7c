#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <new>

#include "kernels/matrices.h"

namespace mezzo::kernels::test {

// A matrix that ends where a forbidden page begins, so that a kernel which reads or writes past it
// crashes. Its elements start as NaN.
class Fenced {
 public:
  Fenced(int64_t rows, int64_t cols, Dtype dtype = Dtype::fp32)
      : rows_(rows), cols_(cols), dtype_(dtype) {
    const int64_t page = getpagesize();
    const int64_t bytes = rows * cols * size_of(dtype);
    mapped_ = (bytes / page + 2) * page;
    pages_ = mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages_ == MAP_FAILED) throw std::bad_alloc();
    std::byte* fence = static_cast<std::byte*>(pages_) + mapped_ - page;
    if (mprotect(fence, page, PROT_NONE) != 0) throw std::bad_alloc();
    data_ = fence - bytes;
    fill([] { return NAN; });
  }
  Fenced(int64_t rows, int64_t cols, Dtype dtype, const auto& next_value)
      : Fenced(rows, cols, dtype) {
    fill(next_value);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(pages_, mapped_); }

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  float* floats() const { return static_cast<float*>(data_); }
  Narrowed target() const { return {data_, dtype_}; }
  Operand operand() const { return {data_, dtype_, rows_, cols_}; }

  double operator()(int64_t row, int64_t col) const {
    const int64_t i = row * cols_ + col;
    if (dtype_ == Dtype::fp16) return static_cast<float>(static_cast<Eigen::half*>(data_)[i]);
    if (dtype_ == Dtype::bf16) return static_cast<float>(static_cast<Eigen::bfloat16*>(data_)[i]);
    return floats()[i];
  }

 private:
  void fill(const auto& next_value) {
    for (int64_t i = 0; i < rows_ * cols_; ++i) {
      const float value = next_value();
      if (dtype_ == Dtype::fp32) floats()[i] = value;
      if (dtype_ == Dtype::fp16) static_cast<Eigen::half*>(data_)[i] = Eigen::half(value);
      if (dtype_ == Dtype::bf16) static_cast<Eigen::bfloat16*>(data_)[i] = Eigen::bfloat16(value);
    }
  }

  int64_t rows_;
  int64_t cols_;
  Dtype dtype_;
  size_t mapped_;
  void* pages_;
  void* data_;
};

}  // namespace mezzo::kernels::test

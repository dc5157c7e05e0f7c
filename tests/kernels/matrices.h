#pragma once

#include <gmock/gmock.h>

#include <Eigen/Core>

#include <cstdint>
#include <format>
#include <optional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/operand.h"
#include "kernels/trace.h"

// The kernels' oracle: Eigen in fp64, with Eigen's own 16-bit types.
namespace mezzo::kernels::test {

template <class T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Exact = MatrixOf<double>;
using Floats = MatrixOf<float>;

inline double unit_roundoff(Dtype dtype) {
  if (dtype == Dtype::fp32) return 0x1p-24;
  return dtype == Dtype::fp16 ? 0x1p-11 : 0x1p-8;
}

// A matrix as the kernels store it.
class Stored {
 public:
  Stored(const Floats& values, Dtype dtype, float scale = 1)
      : dtype_(dtype),
        scale_(scale),
        fp32_(values / scale),
        fp16_(fp32_.cast<Eigen::half>()),
        bf16_(fp32_.cast<Eigen::bfloat16>()) {}

  Narrowed target() {
    if (dtype_ == Dtype::fp32) return {fp32_.data(), dtype_, scale_};
    return {dtype_ == Dtype::fp16 ? static_cast<void*>(fp16_.data()) : bf16_.data(), dtype_,
            scale_};
  }

  Operand operand() {
    return {.data = target().data,
            .dtype = dtype_,
            .rows = fp32_.rows(),
            .cols = fp32_.cols(),
            .scale = scale_};
  }

  Exact exact() const {
    Floats values = fp32_;
    if (dtype_ == Dtype::fp16) values = fp16_.cast<float>();
    if (dtype_ == Dtype::bf16) values = bf16_.cast<float>();
    return values.cast<double>() * scale_;
  }

 private:
  Dtype dtype_;
  float scale_;
  Floats fp32_;
  MatrixOf<Eigen::half> fp16_;
  MatrixOf<Eigen::bfloat16> bf16_;
};

inline double relative_error(const Exact& actual, const Exact& expected) {
  return (actual - expected).norm() / expected.norm();
}
inline double relative_error(const Floats& actual, const Exact& expected) {
  return relative_error(Exact(actual.cast<double>()), expected);
}

struct Variant {
  Isa isa;
  Dtype dtype;
};

inline void PrintTo(const Variant& variant, std::ostream* out) {
  *out << to_string(variant.isa) << "_" << to_string(variant.dtype);
}

inline std::vector<Variant> all_variants() {
  std::vector<Variant> variants;
  for (const Isa isa : supported_isas()) {
    for (const Dtype dtype : {Dtype::fp32, Dtype::fp16, Dtype::bf16})
      variants.push_back({isa, dtype});
  }
  return variants;
}

inline std::vector<Variant> fp16_variants() {
  std::vector<Variant> variants = all_variants();
  std::erase_if(variants, [](const Variant& variant) { return variant.dtype != Dtype::fp16; });
  return variants;
}

// Forces each instruction set in turn, for each dtype.
class KernelTest : public testing::TestWithParam<Variant> {
 public:
  KernelTest() { force_isa(GetParam().isa); }
  ~KernelTest() override { force_isa(std::nullopt); }

  static Dtype dtype() { return GetParam().dtype; }
  // Some scale other than 1 where the ops would use one.
  static float scale() { return dtype() == Dtype::fp16 ? 0x1p-9F : 1; }

  Floats random(int64_t rows, int64_t cols) {
    std::normal_distribution<float> normal;
    Floats values(rows, cols);
    for (int64_t i = 0; i < values.size(); ++i) values.data()[i] = normal(generator_);
    return values;
  }

  int64_t random_size(int64_t max) {
    return std::uniform_int_distribution<int64_t>(1, max)(generator_);
  }

  bool traced(const std::string& kernel) const { return trace_.kernels().contains(kernel); }
  bool ran(std::string_view kernel) const {
    return traced(std::format("{}/{}", kernel, to_string(GetParam().isa)));
  }

 private:
  std::mt19937 generator_{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  Trace trace_;
};

}  // namespace mezzo::kernels::test

#define MEZZO_ON_EVERY_VARIANT(Suite)                                          \
  INSTANTIATE_TEST_SUITE_P(Variants, Suite, testing::ValuesIn(all_variants()), \
                           testing::PrintToStringParamName())

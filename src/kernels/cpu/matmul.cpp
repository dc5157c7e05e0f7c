#include "kernels/cpu/matmul.h"

#include <hwy/base.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <stdexcept>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/library_matmul.h"
#include "kernels/cpu/packed_matmul.h"
#include "kernels/cpu/threads.h"
#include "kernels/switches.h"
#include "kernels/trace.h"

namespace mezzo::kernels {
namespace {

constexpr bool kWithOnednn = MEZZO_WITH_ONEDNN;

std::optional<MatmulEngine> engine_from_environment() {
  const char* wanted = std::getenv("MEZZO_MATMUL");
  if (wanted == nullptr || *wanted == '\0') return std::nullopt;
  std::string names;
  for (const MatmulEngine engine : matmul_engines()) {
    if (to_string(engine) == wanted) return engine;
    names += std::format("{}{}", names.empty() ? "" : ", ", to_string(engine));
  }
  throw std::invalid_argument(
      std::format("MEZZO_MATMUL is '{}', but this build has only: {}", wanted, names));
}

bool has_bf16_instructions() {
  if constexpr (kWithOnednn) return onednn_has_bf16();
  return false;
}

MatmulEngine engine_for(Dtype dtype) {
  static const std::optional<MatmulEngine> requested = engine_from_environment();
  if (const std::optional<MatmulEngine> forced = switches.engine) return *forced;
  if (requested) return *requested;
  if (active_isa() == Isa::portable)
    return kWithOnednn ? MatmulEngine::onednn : MatmulEngine::eigen;
  // The packed product measures faster than oneDNN's on the same instructions: see
  // benchmarks/matmul.cpp.
  const bool native =
      dtype == Dtype::bf16 && active_isa() == Isa::avx512 && has_bf16_instructions();
  return native ? MatmulEngine::onednn : MatmulEngine::packed;
}

// x in fp32 with scale 1, in `storage` if it needs a copy. The copy keeps x's orientation.
Operand widened(const Operand& x, std::vector<float>& storage) {
  if (x.dtype == Dtype::fp32 && x.scale == 1) return x;
  if (x.col_stride != 1) return widened(x.transposed(), storage).transposed();
  storage.resize(std::max<size_t>(storage.size(), x.rows * x.cols));
  widen(x, storage.data());
  return {.data = storage.data(), .rows = x.rows, .cols = x.cols};
}

void library_matmul(MatmulEngine engine, Product product) {
  const auto is_native = [](const Operand& x) { return x.dtype == Dtype::bf16 && x.scale == 1; };
  if (!(engine == MatmulEngine::onednn && has_bf16_instructions() && is_native(product.a) &&
        is_native(product.b))) {
    thread_local std::vector<float> wide_a;
    thread_local std::vector<float> wide_b;
    product.a = widened(product.a, wide_a);
    product.b = widened(product.b, wide_b);
  }
  if constexpr (kWithOnednn) {
    if (engine == MatmulEngine::onednn) {
      onednn_matmul(product);
      return;
    }
  }
  eigen_matmul(product);
}

// A product with k = 0.
void write_empty_sum(const Product& product) {
  for (int64_t i = 0; i < product.a.rows; ++i) {
    float* row = product.c + i * product.c_stride;
    for (int64_t j = 0; j < product.b.cols; ++j) {
      row[j] = (product.accumulate ? row[j] : 0) + (product.bias != nullptr ? product.bias[j] : 0);
    }
  }
}

}  // namespace

std::string_view to_string(MatmulEngine engine) {
  if (engine == MatmulEngine::onednn) return "onednn";
  return engine == MatmulEngine::packed ? "packed" : "eigen";
}

std::vector<MatmulEngine> matmul_engines() {
  if (kWithOnednn) return {MatmulEngine::onednn, MatmulEngine::packed, MatmulEngine::eigen};
  return {MatmulEngine::packed, MatmulEngine::eigen};
}

void force_matmul_engine(std::optional<MatmulEngine> engine) {
  switches.engine = engine;
}

bool has_native_products(Dtype dtype) {
  if (dtype != Dtype::bf16) return dtype == Dtype::fp32;
  const MatmulEngine engine = engine_for(dtype);
  return engine == MatmulEngine::packed ? active_isa() == Isa::zen4
                                        : engine == MatmulEngine::onednn && has_bf16_instructions();
}

void matmul(const Product& product) {
  if (product.a.rows == 0 || product.b.cols == 0) return;
  if (product.a.cols == 0) {
    write_empty_sum(product);
    measure_result(product);
    return;
  }
  const MatmulEngine engine =
      product.is_integer() ? MatmulEngine::packed : engine_for(product.b.dtype);
  Trace::record(
      {"matmul", to_string(engine), to_string(product.a.dtype), to_string(product.b.dtype)},
      product.a.rows * product.a.cols * product.b.cols);
  if (engine == MatmulEngine::packed) {
    packed_matmul(product);
  } else {
    library_matmul(engine, product);
    measure_result(product);
  }
}

void batched_matmul(const Product& first, int64_t count) {
  const auto nth = [&](int64_t index) {
    const auto advanced = [index](Operand x) {
      x.data = static_cast<const std::byte*>(x.data) + index * x.rows * x.cols * size_of(x.dtype);
      return x;
    };
    return Product{advanced(first.a), advanced(first.b),
                   first.c + index * first.a.rows * first.c_stride, first.c_stride,
                   first.accumulate};
  };
  if (count < thread_count()) {
    for (int64_t i = 0; i < count; ++i) matmul(nth(i));
    return;
  }
  Trace::record({"matmul", "batched", to_string(first.a.dtype), to_string(first.b.dtype)},
                count * first.a.rows * first.a.cols * first.b.cols);
  active_isa();  // It may throw, which a task must not.
  parallel_for(count, [&](int64_t i) { packed_matmul(nth(i)); });
}

std::string describe_matmul(Precision precision) {
  if (precision == Precision::int16) return uses_vnni() ? "packed, with VNNI" : "packed";
  Dtype dtype = precision == Precision::bf16 ? Dtype::bf16 : Dtype::fp16;
  if (precision == Precision::fp32) dtype = Dtype::fp32;
  return std::format("{}{}", to_string(engine_for(dtype)),
                     has_native_products(dtype) ? "" : ", widened to fp32");
}

std::string library_versions() {
  std::string versions =
      std::format("Highway {}.{}.{}, Eigen {}", HWY_MAJOR, HWY_MINOR, HWY_PATCH, eigen_version());
  if constexpr (kWithOnednn) versions.insert(0, std::format("oneDNN {}, ", onednn_version()));
  return versions;
}

}  // namespace mezzo::kernels

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/product.h"
#include "mezzo/core/precision.h"

namespace mezzo::kernels {

enum class MatmulEngine : std::uint8_t { onednn, packed, eigen };

std::string_view to_string(MatmulEngine engine);

// Those in this build.
std::vector<MatmulEngine> matmul_engines();

// Process-wide, for tests and benchmarks; nullopt lifts it. Users have $MEZZO_MATMUL.
void force_matmul_engine(std::optional<MatmulEngine> engine);

// Whether products of this dtype run on instructions of their own, rather than widened to fp32.
bool has_native_products(Dtype dtype);

// Runs the product on the fastest engine for its dtype.
void matmul(const Product& product);

// `count` products like `first`, whose matrices are dense and lie end to end. No size is 0.
void batched_matmul(const Product& first, int64_t count);

// What `matmul` does at this precision, such as "packed, widened to fp32". Throws
// std::invalid_argument if $MEZZO_MATMUL names no engine.
std::string describe_matmul(Precision precision);

// Such as "oneDNN 3.13.4, Highway 1.4.0, Eigen 5.0.1".
std::string library_versions();

}  // namespace mezzo::kernels

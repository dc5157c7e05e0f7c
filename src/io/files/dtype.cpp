#include "io/files/dtype.h"

#include <algorithm>
#include <array>
#include <limits>

namespace mezzo::io {
namespace {

constexpr std::int64_t kMaxInteger = std::numeric_limits<std::int64_t>::max();

struct DtypeInfo {
  Dtype dtype;
  std::string_view name;
  std::int64_t bytes;
};

constexpr auto kDtypes = std::to_array<DtypeInfo>({
    {.dtype = Dtype::f64, .name = "F64", .bytes = 8},
    {.dtype = Dtype::f32, .name = "F32", .bytes = 4},
    {.dtype = Dtype::f16, .name = "F16", .bytes = 2},
    {.dtype = Dtype::bf16, .name = "BF16", .bytes = 2},
    {.dtype = Dtype::f8_e5m2, .name = "F8_E5M2", .bytes = 1},
    {.dtype = Dtype::f8_e4m3, .name = "F8_E4M3", .bytes = 1},
    {.dtype = Dtype::i64, .name = "I64", .bytes = 8},
    {.dtype = Dtype::i32, .name = "I32", .bytes = 4},
    {.dtype = Dtype::i16, .name = "I16", .bytes = 2},
    {.dtype = Dtype::i8, .name = "I8", .bytes = 1},
    {.dtype = Dtype::u64, .name = "U64", .bytes = 8},
    {.dtype = Dtype::u32, .name = "U32", .bytes = 4},
    {.dtype = Dtype::u16, .name = "U16", .bytes = 2},
    {.dtype = Dtype::u8, .name = "U8", .bytes = 1},
    {.dtype = Dtype::boolean, .name = "BOOL", .bytes = 1},
});

const DtypeInfo& info(Dtype dtype) {
  return *std::ranges::find(kDtypes, dtype, &DtypeInfo::dtype);
}

}  // namespace

std::string_view dtype_name(Dtype dtype) {
  return info(dtype).name;
}

std::optional<Dtype> dtype_named(std::string_view name) {
  for (const DtypeInfo& known : kDtypes) {
    if (known.name == name) return known.dtype;
  }
  return std::nullopt;
}

std::int64_t element_bytes(Dtype dtype) {
  return info(dtype).bytes;
}

std::optional<std::uint64_t> byte_count(Dtype dtype, std::span<const std::int64_t> shape) {
  std::int64_t bytes = element_bytes(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || extent > kMaxInteger / bytes) return std::nullopt;
    bytes *= std::max<std::int64_t>(extent, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

}  // namespace mezzo::io

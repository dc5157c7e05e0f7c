#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mezzo::io {

enum class Dtype : std::uint8_t {
  f64,
  f32,
  f16,
  bf16,
  f8_e5m2,
  f8_e4m3,
  i64,
  i32,
  i16,
  i8,
  u64,
  u32,
  u16,
  u8,
  boolean,
};

// As safetensors spells it: "F32", "BF16".
std::string_view dtype_name(Dtype dtype);
std::optional<Dtype> dtype_named(std::string_view name);

std::int64_t element_bytes(Dtype dtype);

// Empty if an extent is negative, or if the size or a stride would overflow.
std::optional<std::uint64_t> byte_count(Dtype dtype, std::span<const std::int64_t> shape);

}  // namespace mezzo::io

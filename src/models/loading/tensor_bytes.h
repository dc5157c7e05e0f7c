#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <span>

namespace mezzo {

// Of a contiguous tensor on the CPU.
inline std::span<std::byte> bytes_of(const at::Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

}  // namespace mezzo

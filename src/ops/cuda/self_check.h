#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ops/accelerator.h"

namespace mezzo::ops::cuda {

// A forward and a backward pass are one kernel, since one may read what only the other writes.
enum class Kernel : std::uint8_t {
  rounding,
  matmul,
  activation,
  layer_norm,
  attention,
  flash_attention,
  cross_entropy,
  optimizer,
};

std::string_view to_string(Kernel kernel);

// Each runs a small input on `device`, and says what is wrong if it throws or differs from the
// CPU's result. They draw nothing from LibTorch's generators.
std::optional<std::string> find_fault(Kernel kernel, const Primitives& backend, at::Device device,
                                      at::ScalarType dtype);
std::optional<std::string> find_optimizer_fault(const Accelerator& accelerator, at::Device device);

}  // namespace mezzo::ops::cuda

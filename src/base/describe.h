#pragma once

#include <ATen/core/Tensor.h>

#include <string>

namespace mezzo {

// For messages: "[3, 768]".
inline std::string describe(at::IntArrayRef sizes) {
  return c10::str(sizes);
}

// For messages: "Float [3, 768]".
inline std::string describe(const at::Tensor& tensor) {
  return tensor.defined() ? c10::str(tensor.scalar_type(), " ", tensor.sizes()) : "no tensor";
}

}  // namespace mezzo

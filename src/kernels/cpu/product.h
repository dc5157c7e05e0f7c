#pragma once

#include <cstdint>

#include "kernels/operand.h"

namespace mezzo::kernels {

// c = a b, summed in fp32. The operands may differ in dtype.
struct Product {
  Operand a;  // [m, k]
  Operand b;  // [k, n]
  float* c;   // [m, n], with rows `c_stride` apart.
  int64_t c_stride = b.cols;
  bool accumulate = false;      // Add to c.
  const float* bias = nullptr;  // [n], added to every row.

  bool is_integer() const {
    return (a.as_integers || b.as_integers) && a.dtype == Dtype::fp16 && b.dtype == Dtype::fp16;
  }
};

}  // namespace mezzo::kernels

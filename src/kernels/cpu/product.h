#pragma once

#include <cstdint>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/threads.h"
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
  // If it is set, it is raised to c's largest magnitude, as by abs_max. c must be dense.
  Maximum* largest = nullptr;

  bool is_integer() const {
    return (a.as_integers || b.as_integers) && a.dtype == Dtype::fp16 && b.dtype == Dtype::fp16;
  }
};

// Sets `largest` by another pass, for an engine that cannot find it on the way.
inline void measure_result(const Product& product) {
  if (product.largest != nullptr)
    product.largest->raise(abs_max(product.c, product.a.rows * product.b.cols));
}

}  // namespace mezzo::kernels

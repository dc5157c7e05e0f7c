#include "mezzo/core/precision.h"

#include "kernels/cpu/matmul.h"

namespace mezzo {

std::string_view to_string(Precision precision) {
  if (precision == Precision::fp32) return "fp32";
  return precision == Precision::fp16 ? "fp16" : "bf16";
}

Precision fastest_precision() {
  return kernels::has_native_products(kernels::Dtype::bf16) ? Precision::bf16 : Precision::fp16;
}

}  // namespace mezzo

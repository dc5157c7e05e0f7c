#include "mezzo/core/precision.h"

#include "kernels/cpu/isa.h"
#include "kernels/cpu/matmul.h"

namespace mezzo {

std::string_view to_string(Precision precision) {
  if (precision == Precision::fp32) return "fp32";
  if (precision == Precision::int16) return "int16";
  return precision == Precision::fp16 ? "fp16" : "bf16";
}

Precision fastest_precision() {
  if (kernels::has_native_products(kernels::Dtype::bf16)) return Precision::bf16;
  return kernels::has_faster_integers() ? Precision::int16 : Precision::fp16;
}

}  // namespace mezzo

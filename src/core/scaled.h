#pragma once

#include <ATen/core/Tensor.h>

namespace mezzo {

// The type that sums are kept in: fp32, or fp64 for the fp64 reference.
inline at::ScalarType wide_type(at::ScalarType type) {
  return type == at::kDouble ? at::kDouble : at::kFloat;
}

// How matrix operands and saved activations are stored.
struct Format {
  at::ScalarType dtype = at::kFloat;
  bool range_scaled = false;  // fp16 only.
  bool as_integers = false;   // Its products are computed in int16.

  bool is_narrow() const { return dtype != wide_type(dtype); }
  bool operator==(const Format&) const = default;
};

// A tensor that stands for `data * scale`. The scale is a power of two, and lives on the data's
// device so that choosing it needs no synchronisation.
struct Scaled {
  at::Tensor data;
  at::Tensor scale;          // 0-dim fp32; undefined means 1.
  bool as_integers = false;  // As its Format. One such operand is enough for a product.
  // fp32, on a GPU only, and may be undefined: a bound on all magnitudes, then perhaps one for each
  // column, and then perhaps for each row.
  at::Tensor bounds{};
  // int16, on a CPU only, and may be undefined: the kernels::Survey of a matrix, as it lies in
  // memory.
  at::Tensor survey{};

  Scaled t() const { return {data.mT(), scale, as_integers, {}, survey}; }

  Scaled rows(int64_t begin, int64_t end) const {
    return data.defined() ? Scaled{data.slice(0, begin, end), scale, as_integers} : *this;
  }

  at::Tensor widen() const {
    const at::Tensor wide = data.to(wide_type(data.scalar_type()));
    return scale.defined() ? wide.mul(scale) : wide;
  }
};

}  // namespace mezzo

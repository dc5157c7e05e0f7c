#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "mezzo/core/packing.h"

namespace mezzo {

// The tokens that a layer's output is wanted for. If a head reads only some, the last layer needs
// the others as keys and values alone.
class OutputRows {
 public:
  static OutputRows all(const Packing& input);
  static OutputRows first(const Packing& input);
  // `rows` may come in any order, and repeat. Throws InputError if one is out of range.
  static OutputRows at(const Packing& input, at::IntArrayRef rows);

  // The rows to compute, of x, [tokens, ...]: in order, and at least one of each sequence.
  at::Tensor operator()(const at::Tensor& x) const;
  const Packing& packing() const { return packing_; }

  // From the rows that were computed to those that were asked for.
  at::Tensor as_asked(const at::Tensor& computed) const;

 private:
  Packing packing_;
  // Each is empty where it would change nothing.
  std::optional<std::vector<int64_t>> computed_;
  std::optional<std::vector<int64_t>> asked_;  // Places in the computed rows.
};

}  // namespace mezzo

#include "mezzo/nn/positions.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/tensor.h>

#include <numeric>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "ops/rotate.h"

namespace mezzo {

at::Tensor positions_of(const Packing& packing) {
  std::vector<int64_t> positions(packing.tokens());
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    std::iota(positions.begin() + packing.offsets()[i],
              positions.begin() + packing.offsets()[i + 1], 0);
  }
  return at::tensor(positions, at::kLong);
}

Rotary::Rotary(const at::Tensor& positions, int64_t head_dim, double base) {
  if (!positions.defined() || positions.dim() != 1) {
    fail("Rotary: the positions must be [tokens]; got {}", describe(positions));
  }
  if (head_dim <= 0 || head_dim % 2 != 0 || !(base > 0)) {
    fail("Rotary: head_dim must be even, and it and the base positive; got {} and {}", head_dim,
         base);
  }
  const at::Tensor places = positions.detach().to(at::kDouble);
  const at::Tensor rates = at::pow(base, at::arange(0, head_dim, 2, places.options()) / -head_dim);
  const at::Tensor angles = places.unsqueeze(1) * rates;
  turns_ = at::cat({angles.cos(), angles.sin()}, 1);
}

at::Tensor Rotary::operator()(const at::Tensor& input) const {
  return ops::rotate(input, turns_);
}

}  // namespace mezzo

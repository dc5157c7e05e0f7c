#include "models/sequences.h"

#include <ATen/ops/tensor.h>

#include <numeric>
#include <string_view>
#include <vector>

#include "core/describe.h"
#include "core/fail.h"

namespace mezzo {

void check_batch(const Batch& batch, int64_t max_length) {
  const Packing& packing = batch.packing;
  if (packing.sequences() == 0) fail("the batch has no sequences");
  const auto check_ids = [&](std::string_view name, const at::Tensor& ids) {
    if (!ids.defined() || ids.dim() != 1 || ids.size(0) != packing.tokens()) {
      fail(
          "{} must be packed as [{}], the sum of the lengths; got {}. Batch::from_padded packs a "
          "padded batch",
          name, packing.tokens(), describe(ids));
    }
  };
  check_ids("input_ids", batch.input_ids);
  if (batch.token_type_ids.defined()) check_ids("token_type_ids", batch.token_type_ids);
  if (packing.max_length() > max_length) {
    fail("a sequence has {} tokens, but the model takes at most {}; truncate it",
         packing.max_length(), max_length);
  }
}

at::Tensor positions_of(const Packing& packing) {
  std::vector<int64_t> positions(packing.tokens());
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    std::iota(positions.begin() + packing.offsets()[i],
              positions.begin() + packing.offsets()[i + 1], 0);
  }
  return at::tensor(positions, at::kLong);
}

at::Tensor first_tokens(const at::Tensor& x, const Packing& packing) {
  const at::IntArrayRef starts(packing.offsets().data(), packing.sequences());
  return x.index_select(0, at::tensor(starts, at::kLong).to(x.device()));
}

}  // namespace mezzo

#include "models/common/sequences.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/device.h"

namespace mezzo {

void check_sequences(const Batch& batch, int64_t max_length) {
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

std::vector<std::vector<int64_t>> ids_by_sequence(const Batch& batch) {
  const at::Tensor ids = batch.input_ids.to(at::kCPU, at::kLong).contiguous();
  const auto* all = ids.const_data_ptr<int64_t>();
  const std::span<const int64_t> offsets = batch.packing.offsets();
  std::vector<std::vector<int64_t>> sequences;
  for (size_t i = 1; i < offsets.size(); ++i) {
    sequences.emplace_back(all + offsets[i - 1], all + offsets[i]);
  }
  return sequences;
}

at::Tensor positions_after_padding(const Batch& batch, int64_t padding_id) {
  std::vector<int64_t> positions;
  for (const std::vector<int64_t>& ids : ids_by_sequence(batch)) {
    int64_t last = padding_id;
    for (const int64_t id : ids) positions.push_back(id == padding_id ? padding_id : ++last);
  }
  return at::tensor(positions, at::kLong);
}

at::Tensor token_types_of(const Batch& batch) {
  return batch.token_type_ids.defined() ? batch.token_type_ids : at::zeros_like(batch.input_ids);
}

at::IntArrayRef first_rows(const Packing& packing) {
  return {packing.offsets().data(), static_cast<size_t>(packing.sequences())};
}

void check_rows(at::IntArrayRef rows, const Packing& packing) {
  for (const int64_t row : rows) {
    if (row < 0 || row >= packing.tokens()) {
      fail("row {} was asked for, but the batch has rows 0 to {}", row, packing.tokens() - 1);
    }
  }
}

at::Tensor rows_at(const at::Tensor& x, at::IntArrayRef rows) {
  return x.index_select(0, to_device(at::tensor(rows, at::kLong), x.device()));
}

at::Tensor rows_or_zeros_at(const at::Tensor& x, std::vector<int64_t> rows) {
  std::ranges::replace(rows, kZeroRow, x.size(0));
  return rows_at(at::cat({x, x.new_zeros({1, x.size(1)})}), rows);
}

at::Tensor neighbours(const at::Tensor& x, const Packing& packing, int64_t offset) {
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    for (int64_t place = offset; place < packing.length(i) + offset; ++place) {
      const bool inside = place >= 0 && place < packing.length(i);
      rows.push_back(inside ? packing.offsets()[i] + place : kZeroRow);
    }
  }
  return rows_or_zeros_at(x, std::move(rows));
}

at::Tensor first_tokens(const at::Tensor& x, const Packing& packing) {
  return rows_at(x, first_rows(packing));
}

at::Tensor mean_of_tokens(const at::Tensor& x, const Packing& packing) {
  const at::IntArrayRef offsets(packing.offsets().data(), packing.offsets().size());
  const at::Tensor lengths = at::tensor(offsets, at::kLong).diff();
  const at::Tensor sequence_of_token = to_device(at::repeat_interleave(lengths), x.device());
  const at::Tensor sums =
      x.new_zeros({packing.sequences(), x.size(1)}).index_add(0, sequence_of_token, x);
  return sums / to_device(lengths.unsqueeze(1).to(x.scalar_type()), x.device());
}

}  // namespace mezzo

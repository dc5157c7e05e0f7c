#include "mezzo/core/batch.h"

#include <ATen/ops/tensor.h>

#include <utility>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"

namespace mezzo {

Batch Batch::pack(std::span<const Encoding> sequences, at::Tensor labels) {
  std::vector<int64_t> ids;
  std::vector<int64_t> types;
  std::vector<int64_t> lengths;
  for (const Encoding& sequence : sequences) {
    if (!sequence.type_ids.empty() && sequence.type_ids.size() != sequence.ids.size()) {
      fail("Batch::pack: sequence {} has {} ids but {} type ids", lengths.size(),
           sequence.ids.size(), sequence.type_ids.size());
    }
    ids.insert(ids.end(), sequence.ids.begin(), sequence.ids.end());
    types.insert(types.end(), sequence.type_ids.begin(), sequence.type_ids.end());
    types.resize(ids.size());
    lengths.push_back(std::ssize(sequence.ids));
  }
  return {at::tensor(ids, at::kLong), at::tensor(types, at::kLong), Packing::from_lengths(lengths),
          std::move(labels)};
}

Batch Batch::from_padded(const at::Tensor& input_ids, const at::Tensor& attention_mask,
                         const at::Tensor& token_type_ids, at::Tensor labels) {
  const auto matches_ids = [&](const at::Tensor& x) {
    return x.defined() && x.dim() == 2 && x.sizes() == input_ids.sizes();
  };
  if (!matches_ids(input_ids) || !matches_ids(attention_mask) ||
      (token_type_ids.defined() && !matches_ids(token_type_ids))) {
    fail(
        "Batch::from_padded: expected [sequences, length] tensors of one shape; got input_ids: {}, "
        "attention_mask: {}, token_type_ids: {}",
        describe(input_ids), describe(attention_mask), describe(token_type_ids));
  }
  if (attention_mask.lt(0).any().item<bool>()) {
    fail(
        "Batch::from_padded: attention_mask has negative values, like an additive mask; pass 1 for "
        "tokens and 0 for padding");
  }
  const at::Tensor real = attention_mask.ne(0);
  const at::Tensor lengths = real.sum(1).cpu();
  const auto pack = [&](const at::Tensor& x) { return x.defined() ? x.masked_select(real) : x; };
  return {pack(input_ids), pack(token_type_ids),
          Packing::from_lengths(std::span(lengths.const_data_ptr<int64_t>(), lengths.numel())),
          std::move(labels)};
}

Batch Batch::sequences(int64_t first, int64_t count) const {
  if (first < 0 || count < 0 || count > packing.sequences() - first) {
    fail("cannot take {} sequences from number {} of {}", count, first, packing.sequences());
  }
  const std::span<const int64_t> offsets = packing.offsets().subspan(first, count + 1);
  std::vector<int64_t> lengths(count);
  for (int64_t i = 0; i < count; ++i) lengths[i] = offsets[i + 1] - offsets[i];
  const auto slice = [&](const at::Tensor& x) {
    return x.defined() ? x.slice(0, offsets.front(), offsets.back()) : x;
  };
  return {slice(input_ids), slice(token_type_ids), Packing::from_lengths(lengths)};
}

}  // namespace mezzo

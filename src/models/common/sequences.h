#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/nn/positions.h"

// What every encoder does with a packed batch.
namespace mezzo {

// Throws InputError unless the batch's tensors fit its packing, and its sequences the model.
void check_sequences(const Batch& batch, int64_t max_length);

std::vector<std::vector<int64_t>> ids_by_sequence(const Batch& batch);

// [tokens]: `padding_id` for that token, and one more for each other token of a sequence.
at::Tensor positions_after_padding(const Batch& batch, int64_t padding_id);

// [tokens]; zeros if the batch has none.
at::Tensor token_types_of(const Batch& batch);

// The row of each sequence's first token. It refers to `packing`.
at::IntArrayRef first_rows(const Packing& packing);

// Throws InputError unless each is the row of a token.
void check_rows(at::IntArrayRef rows, const Packing& packing);

at::Tensor rows_at(const at::Tensor& x, at::IntArrayRef rows);

// The same for x, [tokens, width], where kZeroRow stands for a row of zeros.
inline constexpr int64_t kZeroRow = -1;
at::Tensor rows_or_zeros_at(const at::Tensor& x, std::vector<int64_t> rows);

// For each token, the row of x that is `offset` tokens on, or zeros if that is outside its
// sequence.
at::Tensor neighbours(const at::Tensor& x, const Packing& packing, int64_t offset);

// [tokens, width] to [sequences, width]
at::Tensor first_tokens(const at::Tensor& x, const Packing& packing);
at::Tensor mean_of_tokens(const at::Tensor& x, const Packing& packing);

}  // namespace mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "mezzo/core/batch.h"

// What every encoder does with a packed batch.
namespace mezzo {

// Throws InputError unless the batch's tensors fit its packing, and its sequences the model.
void check_batch(const Batch& batch, int64_t max_length);

// [tokens]: each token's place in its sequence.
at::Tensor positions_of(const Packing& packing);

// [tokens, width] to [sequences, width]
at::Tensor first_tokens(const at::Tensor& x, const Packing& packing);

}  // namespace mezzo

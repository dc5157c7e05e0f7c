#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

#include "ops/attention.h"

// Keys and values are kept as attention reads them: in the scope's format, with one scale each.
namespace mezzo::ops {

// k and v are [tokens, width].
KeysAndValues round_keys_and_values(const at::Tensor& k, const at::Tensor& v, Packing packing);

// Adds a token to each sequence of the cache, which is empty or has sequences of one length. k and
// v are [sequences, width].
void append_token(KeysAndValues& cache, const at::Tensor& k, const at::Tensor& v);

// Makes the cache's sequence i the one that was `sequences[i]`.
void select_sequences(KeysAndValues& cache, std::span<const int64_t> sequences);

}  // namespace mezzo::ops

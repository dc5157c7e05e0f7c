#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/relative_terms.h"
#include "kernels/dropout_mask.h"
#include "kernels/key_band.h"
#include "kernels/operand.h"
#include "kernels/score_strides.h"

namespace mezzo::kernels {

// softmax((q k^T + relative terms) * scale + bias) v for each sequence and head. All operands share
// a dtype.
struct Attention {
  Operand q;                               // [query tokens, heads * head_dim]
  Operand k;                               // [key tokens, heads * head_dim]
  Operand v;                               // [key tokens, heads * head_dim]
  std::span<const int64_t> query_offsets;  // [sequences + 1]
  std::span<const int64_t> key_offsets;    // [sequences + 1]
  int64_t heads;
  float scale;
  bool range_scaled;    // For the operands that the kernel makes itself.
  DropoutMask dropout;  // Its row is `query token * heads + head`.
  KeyBand band;         // With relative terms, it has no bound before.

  const bool* keep = nullptr;
  ScoreStrides keep_strides;
  const void* bias = nullptr;
  float bias_scale = 1;
  ScoreStrides bias_strides;
  RelativeTerms relative{};
};

struct AttentionGradients {
  float* q;
  float* k;
  float* v;

  // What sequences share is summed in `groups` copies, each zeros at first: sequence s adds into
  // copy `s % groups`. One thread owns a head of a copy, which keeps the sums reproducible.
  int64_t groups;
  float* bias = nullptr;  // Null, or [groups, heads, ...].
  ScoreStrides bias_strides;
  RelativeGradients relative{};  // Its `positions` are [groups, distances, heads * head_dim].
};

// Writes out, [query tokens, heads * head_dim]. Scores exist one tile of queries at a time, so
// memory is linear in the length.
void attention(const Attention& args, float* out);

// Recomputes each tile's softmax and dropout; nothing is kept from the forward pass.
void attention_backward(const Attention& args, const Operand& grad_out,
                        const AttentionGradients& grads);

}  // namespace mezzo::kernels

#pragma once

#include "mezzo/core/export.h"
#include "mezzo/nn/attention.h"
#include "mezzo/nn/feed_forward.h"
#include "mezzo/nn/layer_norm.h"

// Halves of a transformer layer. Each gives what the calls in its comment give, up to rounding, and
// throws what they throw. A GPU runs it as one op, with fewer launches and less traffic.
namespace MEZZO_PUBLIC mezzo {

/// `mix(attention(x, packing, mask))`, for rows that have been through a norm. In fp16 on a GPU,
/// the result may be NaN if the largest query and key multiply to over 2^16, if one token's values
/// are 2^22 times another's, or if a bias passes 65,504. The plain calls have no such limits.
at::Tensor attend_and_mix(Attention attention, Linear mix, const at::Tensor& x,
                          const Packing& packing, const AttentionMask& mask = {});

/// What follows a sublayer with the input `x` and the output `y`:
/// `norm->add_and_norm(y, x, dropout)`.
struct PostNorm {
  LayerNorm norm;
  double dropout = 0;
};

/// `attend_and_mix`, and then the norm.
at::Tensor attend_and_norm(Attention attention, Linear mix, PostNorm after, const at::Tensor& x,
                           const Packing& packing, const AttentionMask& mask = {});

/// `feed_forward(x, up, f, down, dropout)`, and then the norm.
at::Tensor feed_forward_and_norm(const at::Tensor& x, const Linear& up, Activation f,
                                 const Linear& down, double dropout, PostNorm after);

}  // namespace MEZZO_PUBLIC mezzo

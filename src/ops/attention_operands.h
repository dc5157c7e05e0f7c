#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/scaled.h"
#include "kernels/dropout_mask.h"
#include "kernels/key_band.h"
#include "mezzo/core/packing.h"
#include "mezzo/core/relative_terms.h"

// What the attention op hands to a back end. ops/attention.h says what each part means.
namespace mezzo::ops {

struct AttentionLayout {
  Packing queries;
  Packing keys;
  int64_t heads;
  double scale;
  kernels::DropoutMask dropout;  // Its row is `query token * heads + head`, and its column the key.
  kernels::KeyBand band;
  RelativeLayout relative;
};

// All undefined if there are no relative terms.
struct RelativeOperands {
  Scaled queries;
  Scaled positions;
  Scaled type_scores;
  at::Tensor query_types;
  at::Tensor key_types;
};

struct AttentionOperands {
  Scaled q;  // [query tokens, heads * head_dim]
  Scaled k;  // [key tokens, heads * head_dim]
  Scaled v;  // [key tokens, heads * head_dim]
  // Each undefined or [sequences or 1, heads or 1, queries or 1, keys]. The bias may instead be
  // [heads, 2n - 1], by distance.
  Scaled bias;
  at::Tensor keep;
  RelativeOperands relative;
};

struct AttentionGradients {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  at::Tensor bias;  // Only if asked for.
  at::Tensor relative_queries;
  at::Tensor positions;
  at::Tensor type_scores;
};

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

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

// What attention's backward pass reads.
struct AttentionSaved {
  // As an op saves it, and back.
  void append_to(std::vector<Scaled>& saved) const {
    const auto& [q, k, v, bias, keep, terms] = operands;
    saved.insert(saved.end(), {q,
                               k,
                               v,
                               bias,
                               {keep},
                               terms.queries,
                               terms.positions,
                               terms.type_scores,
                               {terms.query_types},
                               {terms.key_types}});
    saved.insert(saved.end(), kept.begin(), kept.end());
  }
  static AttentionSaved from(std::span<const Scaled> x) {
    return {{x[0], x[1], x[2], x[3], x[4].data, {x[5], x[6], x[7], x[8].data, x[9].data}},
            {x.begin() + 10, x.end()}};
  }

  AttentionOperands operands;  // Rounded.
  std::vector<Scaled> kept{};  // Whatever else the back end wants.
};

struct Attended {
  at::Tensor output;  // [query tokens, heads * head_dim]
  AttentionSaved saved;
  Scaled operand{};  // The output in the format, if the back end has it anyway.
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

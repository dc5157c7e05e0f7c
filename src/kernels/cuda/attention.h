#pragma once

#include <span>

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"
#include "kernels/key_band.h"
#include "kernels/score_strides.h"

namespace mezzo::kernels::cuda {

// Relative terms. Query i and key j, unless one lies before `first`, get
//   queries[i] . positions[origin + j - step * i]  +  type_scores[i][whether their types match]
struct RelativeTerms {
  Source queries;  // Like q; null if there are no such terms.
  Source positions;
  int64_t distances = 0;  // The rows of `positions`.
  Source type_scores;     // [query tokens, heads * 2]
  const int32_t* query_types = nullptr;
  const int32_t* key_types = nullptr;  // A negative type matches every type.
  int64_t origin = 0;
  int64_t step = 1;
  int64_t first = 0;
};

// Where packed sequences lie.
struct Sequences {
  MEZZO_ON_ANY_DEVICE int length(int64_t i) const { return offsets[i + 1] - offsets[i]; }

  const int32_t* offsets;  // [sequences + 1]
  std::span<const int64_t> on_host;
};

// softmax((q k^T + relative terms) * scale + bias) v for each sequence and head. All operands share
// a dtype, and are dense.
struct Attention {
  Source q;  // [query tokens, heads * head_dim]
  Source k;  // [key tokens, heads * head_dim]
  Source v;
  Sequences queries;
  Sequences keys;
  int64_t heads;
  int64_t head_dim;
  float scale;
  bool range_scaled;    // For the operands that the kernel makes itself.
  DropoutMask dropout;  // Its row is `query token * heads + head`.
  KeyBand band;

  const bool* keep = nullptr;
  ScoreStrides keep_strides;
  Source bias;
  ScoreStrides bias_strides;
  RelativeTerms relative;

  const bool* only_if = nullptr;  // If it is given and false, the kernels below do nothing.
};

// Each is shaped like its operand. All but q, k and v must be zeros. Blocks add to those and to q,
// in no fixed order.
struct AttentionGradients {
  float* q;
  float* k;
  float* v;
  float* bias;  // May be null.
  float* relative_queries;
  float* positions;
  float* type_scores;
};

// A row's probabilities are exp(score - largest) * normalizer.
struct RowSoftmax {
  float largest;
  float normalizer;
};

// Writes out, like q, and `rows`, [query tokens, heads]. `at_scale_of_v` gets the output too,
// unless it is null. Scores exist a tile at a time, and never in global memory.
void attention(Queue& queue, const Attention& args, float* out, RowSoftmax* rows,
               Target at_scale_of_v = {});

void attention_backward(Queue& queue, const Attention& args, Source out, const RowSoftmax* rows,
                        Source grad_out, const AttentionGradients& grads);

}  // namespace mezzo::kernels::cuda

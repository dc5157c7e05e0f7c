#pragma once

#include <cstdint>

#include "kernels/dropout_mask.h"
#include "kernels/key_band.h"
#include "kernels/operand.h"

namespace mezzo::kernels {

// The attention scores of some queries against all the keys that any of them sees, for one head.
struct ScoreTile {
  float* scores;  // [queries, keys]
  int64_t queries;
  int64_t keys;
  float scale;

  Operand bias;      // [queries, keys], of the weights' dtype, or null. row_stride may be 0 or -1.
  const bool* keep;  // [queries, keys], or null.
  int64_t keep_stride;

  // The positions of the first query and of the first key in their sequence.
  int64_t first_query;
  int64_t first_key;
  KeyBand band;

  // Query i is row `dropout_row + i * dropout_stride` of the mask.
  DropoutMask dropout;
  int64_t dropout_row;
  int64_t dropout_stride;
};

// Turns the scores into softmax(scores * scale + bias) over the kept keys, or zeros where none is
// kept, and writes them after dropout to `weights`, [queries, keys].
void softmax(const ScoreTile& tile, const Narrowed& weights);

// After softmax: turns `grad`, [queries, keys], from the weights' gradient into that of
// `scores * scale + bias`.
void softmax_backward(const ScoreTile& tile, float* grad);

// Sets losses, [rows], to the cross-entropy of logits, [rows, classes], which it overwrites. Unless
// `grad` is null, it receives each loss's gradient: the softmax, less 1 at the label.
void cross_entropy(float* logits, const int64_t* labels, int64_t rows, int64_t classes,
                   float* losses, const Narrowed& grad);

}  // namespace mezzo::kernels

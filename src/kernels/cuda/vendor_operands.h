#pragma once

#include "kernels/cuda/attention.h"
#include "kernels/cuda/rounding.h"

// The operands of LibTorch's attention kernels. Those take the scores' scale from the host, and
// round the output, the scores' gradient and every result to 16 bits as they are.
namespace mezzo::kernels::cuda {

// Writes q, k and v in range-scaled fp16, given their maxima.
// - The scales of q and k are each other's inverse, and leave the two equally large. If the product
//   of their maxima passes `most_product`, or may pass 2^30, all become NaN. If it is under 2^-20,
//   both are raised to that, which moves a score by less than 2^-20 for each of a head's columns.
// - v is kept under 2^6, to leave room for its product with the output's gradient.
struct ScoreLimits {
  // Tokens that have been through a norm stay far below this product.
  static constexpr float kUsualProduct = 0x1p16F;

  float most_product;
  float dropout_gain;
  const float* largest_bias;  // May be null.

  // Unless it is null, it is first decided here whether the operands would lose bits that way. If
  // so, each gets a range scale of its own instead, for Mezzo's kernel.
  bool* unfit;
};

void convert_for_scores(Queue& queue, const std::array<Conversion, 3>& qkv,
                        const ScoreLimits& limits);

// Writes the output's gradient as large as it can be with no overflow in the backward pass,
// whatever the values.
struct OutputGradient {
  Conversion grad;                     // With its maxima, and those of its columns.
  std::array<const float*, 3> scales;  // Of q, k and v, as are the maxima.
  std::array<Maxima, 3> maxima;        // v's include those of its columns.
  int64_t head_dim;
  int64_t most_queries;  // That see one key.
  float score_scale;
  float dropout_gain;
  const bool* unfit;  // As above. May be null.

  float* result_scales;  // Of the gradients of q, k, v and the bias.
};

void convert_output_gradient(Queue& queue, const OutputGradient& args);

// Scores of sequences that are padded to one length: [sequences, heads, queries, keys].
struct PaddedScores {
  int64_t sequences;
  int64_t heads;
  int64_t queries;
  int64_t keys;
};

// Writes the bias, with minus infinity where the mask or the padding hides a key. An axis of size 1
// stands for all.
void write_padded_bias(Queue& queue, const Attention& args, PaddedScores sizes, Target out);

// Adds the scores' gradient to that of the bias, unless `unfit`, which may be null. It may hold
// anything where no query meets a key.
void add_bias_gradient(Queue& queue, const Attention& args, PaddedScores sizes, Source grad_scores,
                       const bool* unfit, float* grad_bias);

}  // namespace mezzo::kernels::cuda

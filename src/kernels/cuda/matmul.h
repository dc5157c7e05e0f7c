#pragma once

#include <span>

#include "kernels/cuda/queue.h"

namespace mezzo::kernels::cuda {

struct Factor {
  Source values;    // As they lie in memory.
  bool transposed;  // Those rows are the factor's columns.
};

// out = a b + bias, or out += a b + bias, summed in fp32. a and b share a dtype.
struct Product {
  Factor a;  // [m, k]
  Factor b;  // [k, n]
  int64_t m;
  int64_t n;
  int64_t k;
  Target out;                    // [m, n], dense. It is fp32, or has the factors' dtype.
  const float* bias = nullptr;   // [n]. Only with an fp32 result.
  bool accumulate = false;       // Likewise.
  const float* alpha = nullptr;  // Takes the place of the product of the factors' scales.
  int64_t batch = 1;             // So many of each matrix lie end to end. There is then no bias.
};

void matmul(Queue& queue, const Product& product);

// A range-scaled factor, with bounds on each of its k terms.
struct BoundedFactor {
  const float* scale = nullptr;
  const float* terms = nullptr;
};

// Prepares a product with an fp16 result, where b is up to three matrices side by side, each with a
// scale of its own. No sum exceeds that of the terms' bounds, whatever the values. Going term by
// term keeps this tight where a huge channel meets tiny weights.
struct ResultScaling {
  BoundedFactor a;
  std::array<BoundedFactor, 3> b;
  int64_t k;
  std::span<const float> bias;  // What will be added to the first part. May be empty.

  float* alpha;   // For the product.
  float* scales;  // Of each part of the result.
  float* bound;   // On the first part, with the bias.
};

void choose_result_scales(Queue& queue, const ResultScaling& args);

}  // namespace mezzo::kernels::cuda

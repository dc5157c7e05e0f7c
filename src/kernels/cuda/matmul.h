#pragma once

#include "kernels/cuda/queue.h"

namespace mezzo::kernels::cuda {

struct Factor {
  Source values;
  bool transposed;  // Its columns are contiguous, not its rows.
};

// out = a b + bias, or out += a b + bias, summed in fp32. a and b share a dtype.
struct Product {
  Factor a;  // [m, k]
  Factor b;  // [k, n]
  int64_t m;
  int64_t n;
  int64_t k;
  const float* bias;  // [n], or null.
  float* out;         // [m, n]
  bool accumulate;
  int64_t batch =
      1;  // So many of each matrix lie end to end. With more than one, there is no bias.
};

void matmul(Queue& queue, const Product& product);

}  // namespace mezzo::kernels::cuda

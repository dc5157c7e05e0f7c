#pragma once

#include "kernels/cuda/queue.h"

namespace mezzo::kernels::cuda {

struct CrossEntropy {
  Shape shape;
  const float* logits;
  const int64_t* labels;  // [rows], each a column.
  float* losses;          // [rows]
  Target errors;          // Softmax minus one-hot. May be null. Its scale is read, not chosen.
};

void cross_entropy(Queue& queue, const CrossEntropy& args);

}  // namespace mezzo::kernels::cuda

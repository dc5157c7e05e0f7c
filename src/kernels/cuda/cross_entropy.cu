#include "kernels/cuda/cross_entropy.h"

#include "kernels/cuda/device.cuh"

namespace mezzo::kernels::cuda {
namespace {

// A block takes a row.
__global__ void __launch_bounds__(kThreads) row_loss(CrossEntropy args) {
  const int64_t row = blockIdx.x;
  const int64_t cols = args.shape.cols;
  const float* logits = args.logits + row * cols;

  float largest = -kInfinity;
  for (int64_t j = thread_index(); j < cols; j += kThreads) largest = fmaxf(largest, logits[j]);
  largest = over_block<Max>(largest);
  float total = 0;
  for (int64_t j = thread_index(); j < cols; j += kThreads) total += expf(logits[j] - largest);
  total = over_block<Sum>(total);

  const int64_t label = args.labels[row];
  if (thread_index() == 0) args.losses[row] = logf(total) + (largest - logits[label]);
  if (args.errors.data == nullptr) return;
  const float inverse = args.errors.scale != nullptr ? 1 / *args.errors.scale : 1;
  const float share = 1 / total;
  for (int64_t j = thread_index(); j < cols; j += kThreads) {
    const float error = expf(logits[j] - largest) * share - (j == label ? 1.0F : 0.0F);
    store(error * inverse, args.errors, row * cols + j);
  }
}

}  // namespace

void cross_entropy(Queue& queue, const CrossEntropy& args) {
  launch(queue, "cross_entropy", row_loss, args.shape.rows, args);
}

}  // namespace mezzo::kernels::cuda

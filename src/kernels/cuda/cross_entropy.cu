#include "kernels/cuda/cross_entropy.h"

#include "kernels/cuda/pack.cuh"

namespace mezzo::kernels::cuda {
namespace {

// A block takes a row. A vocabulary may have any size, so the row's first few values go on their
// own, and the packs after them are aligned.
__global__ void __launch_bounds__(kThreads) row_loss(CrossEntropy args) {
  const int64_t row = blockIdx.x;
  const int64_t cols = args.shape.cols;
  const int64_t lead = least((kPack - row * cols % kPack) % kPack, cols);
  const auto each_pack = [&](const auto& use) {
    for (int64_t j = lead + (thread_index() - int64_t{1}) * kPack; j < cols;
         j += int64_t{kThreads} * kPack) {
      const Place at = j < 0 ? Place(row, 0, lead) : Place(row, j, cols);
      use(read(args.logits, cols, at), at);
    }
  };

  float largest = -kInfinity;
  each_pack([&](const Pack& logits, Place at) {
    each_value([&](int i) { largest = i < at.count ? fmaxf(largest, logits[i]) : largest; });
  });
  largest = over_block<Max>(largest);
  float total = 0;
  each_pack([&](const Pack& logits, Place at) {
    each_value([&](int i) { total += i < at.count ? expf(logits[i] - largest) : 0; });
  });
  total = over_block<Sum>(total);

  const int64_t label = args.labels[row];
  if (thread_index() == 0) {
    args.losses[row] = logf(total) + (largest - args.logits[row * cols + label]);
  }
  if (args.errors.data == nullptr) return;
  const float inverse = 1 / scale_at(args.errors.scale);
  const float share = 1 / total;
  each_pack([&](const Pack& logits, Place at) {
    Pack errors;
    each_value([&](int i) {
      errors[i] = expf(logits[i] - largest) * share - (at.column + i == label ? 1.0F : 0.0F);
    });
    write(errors, inverse, args.errors, at);
  });
}

}  // namespace

void cross_entropy(Queue& queue, const CrossEntropy& args) {
  launch(queue, "cross_entropy", row_loss, args.shape.rows, args);
}

}  // namespace mezzo::kernels::cuda

#pragma once

#include <span>

#include "kernels/cuda/queue.h"
#include "kernels/dropout_mask.h"

// Kernels that copy matrices to another dtype or scale. Each takes its matrices in one launch.
namespace mezzo::kernels::cuda {

struct Conversion {
  Shape shape;
  Source from;
  Target to{};                   // May be null. One with a scale needs at least one element.
  Maxima maxima{};               // Of the values. A scale needs `all`.
  float* column_sums = nullptr;  // [cols], or null. Added to.
  bool marks_lost_rows = false;  // See kernels/lost_rows.h. It needs the rows' maxima.
};

// Raises their maxima.
void measure(Queue& queue, std::span<const Conversion> matrices);

// Writes each after dropout, at the range scale of its maximum.
void convert(Queue& queue, std::span<const Conversion> matrices, const DropoutMask& dropout = {});

// Both, where the targets have scales, and otherwise only the second.
void narrow(Queue& queue, std::span<const Conversion> matrices);

// The gradients of several layers that read one input, to be laid side by side at the scales that
// they have, and the layers' weights. These are scaled so that one product of the two gives the
// input's gradient, with `alpha` as its factor. Only the gradients' targets may have `alphas`.
struct Stacking {
  std::array<Conversion, 3> gradients;
  std::array<Conversion, 3> weights;  // With their maxima. No rows if they are not needed.
  float* alpha;                       // Null without range scales.
};

void stack_gradients(Queue& queue, const Stacking& args);

}  // namespace mezzo::kernels::cuda

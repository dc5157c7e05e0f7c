#include "kernels/cuda/rounding.h"

#include "kernels/cuda/conversions.cuh"

namespace mezzo::kernels::cuda {
namespace {

constexpr size_t kFewMatrices = 3;

// Calls `body` with a list of the matrices that a kernel can read. A long one is uploaded.
template <class Body>
void with_list(Queue& queue, std::span<const Conversion> matrices, const Body& body) {
  if (matrices.size() <= kFewMatrices) return body(Few<kFewMatrices>(matrices));
  body(Table(queue, matrices, [](const Conversion& x) { return Patch::count(x.shape); }));
}

template <class List>
__global__ void __launch_bounds__(kThreads) measure_matrices(List list) {
  const Entry<Conversion> entry = list.of_block();
  const Conversion& x = entry.item;
  measure_patch(
      Patch::of(x.shape, entry.own_block()),
      [&](Place at) { return std::array<Pack, 1>{read(x.from, at)}; }, std::array{x.maxima});
}

template <class List>
struct Converting {
  List list;
  Dropout dropout;
};

template <class List>
__global__ void __launch_bounds__(kThreads, kLeastBlocks) convert_matrices(Converting<List> args) {
  const Entry<Conversion> entry = args.list.of_block();
  const Conversion& x = entry.item;
  convert_patch(entry, x.to.scale != nullptr ? range_scale(*x.maxima.all) : 1, &args.dropout);
}

template <class List>
void measure_list(Queue& queue, const List& list) {
  launch(queue, "measure", measure_matrices<List>, list.blocks, list);
}

template <class List>
void convert_list(Queue& queue, const List& list, const DropoutMask& dropout) {
  launch(queue, "narrow", convert_matrices<List>, list.blocks, {list, Dropout(dropout)});
}

constexpr int kStackedLayers = 3;

struct StackingList {
  Few<size_t{2} * kStackedLayers> list;  // The gradients, then the weights.
  float* alpha;
};

// A layer whose weights this pushes out of fp16's range adds next to nothing to the product.
__global__ void __launch_bounds__(kThreads) stack_matrices(StackingList args) {
  const auto& matrices = args.list.matrices;
  const int index = args.list.index_of_block();
  float scale = scale_of(matrices[index % kStackedLayers].from);
  if (index >= kStackedLayers && args.alpha != nullptr) {
    float largest = 0;
#pragma unroll
    for (int i = 0; i < kStackedLayers; ++i) {
      largest =
          fmaxf(largest, scale_of(matrices[i].from) * *matrices[kStackedLayers + i].maxima.all);
    }
    const float alpha = range_scale(largest);
    if (blockIdx.x == gridDim.x - 1 && thread_index() == 0) *args.alpha = alpha;
    scale = alpha / scale;
  }
  convert_patch(args.list.of_block(), scale);
}

}  // namespace

void measure(Queue& queue, std::span<const Conversion> matrices) {
  with_list(queue, matrices, [&](const auto& list) { measure_list(queue, list); });
}

void convert(Queue& queue, std::span<const Conversion> matrices, const DropoutMask& dropout) {
  with_list(queue, matrices, [&](const auto& list) { convert_list(queue, list, dropout); });
}

void narrow(Queue& queue, std::span<const Conversion> matrices) {
  const auto is_scaled = [](const Conversion& x) { return x.to.scale != nullptr; };
  with_list(queue, matrices, [&](const auto& list) {
    if (std::ranges::any_of(matrices, is_scaled)) measure_list(queue, list);
    convert_list(queue, list, {});
  });
}

void stack_gradients(Queue& queue, const Stacking& args) {
  std::vector<Conversion> all(args.gradients.begin(), args.gradients.end());
  all.insert(all.end(), args.weights.begin(), args.weights.end());
  const StackingList stacking{decltype(StackingList::list)(all), args.alpha};
  launch(queue, "stack_gradients", stack_matrices, stacking.list.blocks, stacking);
}

}  // namespace mezzo::kernels::cuda

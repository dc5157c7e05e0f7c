// A warp takes a row. Its passes after the first find the row in the cache.

#include "kernels/cuda/layer_norm.h"

#include "kernels/cuda/map_rows.cuh"

namespace mezzo::kernels::cuda {
namespace {

template <class Pass>
struct WithDropout {
  Pass pass;
  Dropout dropout;
};

__device__ inline int64_t row_of_warp() {
  return int64_t{blockIdx.x} * kWarps + warp_index();
}

// A row is normalized as (sum - mean) * factor.
struct Moments {
  float mean;
  float factor;
};

__device__ inline Moments moments_of(const NormForward& args, const float* sum) {
  const int64_t cols = args.shape.cols;
  if (args.kind == NormKind::none) {
    if (args.normalized.scale == nullptr) return {0, 1};
    float largest = 0;
    for (int64_t j = lane_index(); j < cols; j += kLanes) largest = fmaxf(largest, fabsf(sum[j]));
    return {0, 1 / range_scale(over_warp<Max>(largest))};
  }
  float mean = 0;
  if (args.kind == NormKind::layer) {
    for (int64_t j = lane_index(); j < cols; j += kLanes) mean += sum[j];
    mean = over_warp<Sum>(mean) / static_cast<float>(cols);
  }
  float squares = 0;
  for (int64_t j = lane_index(); j < cols; j += kLanes)
    squares += (sum[j] - mean) * (sum[j] - mean);
  const float variance = over_warp<Sum>(squares) / static_cast<float>(cols);
  // An overflowed variance would otherwise normalize its row to zeros, and go unnoticed.
  return {mean, variance == kInfinity ? kNan : 1 / sqrtf(variance + args.eps)};
}

__global__ void __launch_bounds__(kThreads) normalize(WithDropout<NormForward> given) {
  const NormForward& args = given.pass;
  const int64_t row = row_of_warp();
  if (row >= args.shape.rows) return;
  const int64_t cols = args.shape.cols;
  const int64_t start = row * cols;

  // Each lane reads back only what it wrote.
  float* sum = (args.sum != nullptr ? args.sum : args.y) + start;
  for (int64_t j = lane_index(); j < cols; j += kLanes) {
    const float dropped = args.x[start + j] * given.dropout.factor(row, j);
    sum[j] = args.residual != nullptr ? dropped + args.residual[start + j] : dropped;
  }
  const Moments moments = moments_of(args, sum);

  // A normalized row's squares sum to `cols`. NoNorm's factor is its row's own range scale.
  const bool normalizes = args.kind != NormKind::none;
  const bool scaled = args.normalized.scale != nullptr;
  const float scale = scaled && normalizes ? range_scale(sqrtf(static_cast<float>(cols))) : 1;
  const float inverse = 1 / scale;
  for (int64_t j = lane_index(); j < cols; j += kLanes) {
    const float unit = (sum[j] - moments.mean) * moments.factor;
    const float weighted = (normalizes ? unit : sum[j]) * args.weight[j];
    args.y[start + j] = args.bias != nullptr ? weighted + args.bias[j] : weighted;
    if (args.normalized.data != nullptr) store(unit * inverse, args.normalized, start + j);
  }
  if (lane_index() != 0) return;
  args.row_factors[row] = moments.factor;
  if (scaled && row == 0) *args.normalized.scale = scale;
}

__global__ void __launch_bounds__(kThreads) input_gradient(WithDropout<NormBackward> given) {
  const NormBackward& args = given.pass;
  const int64_t row = row_of_warp();
  if (row >= args.shape.rows) return;
  const int64_t cols = args.shape.cols;
  const int64_t start = row * cols;
  const float scale = scale_of(args.normalized);

  const bool normalizes = args.kind != NormKind::none;
  float mean = 0;
  float along_unit = 0;
  if (normalizes) {
    for (int64_t j = lane_index(); j < cols; j += kLanes) {
      const float g = args.grad[start + j] * args.weight[j];
      mean += g;
      along_unit += g * (load(args.normalized, start + j) * scale);
    }
    mean = args.kind == NormKind::layer ? over_warp<Sum>(mean) / static_cast<float>(cols) : 0;
    along_unit = over_warp<Sum>(along_unit) / static_cast<float>(cols);
  }
  const float factor = args.row_factors[row];
  for (int64_t j = lane_index(); j < cols; j += kLanes) {
    float g = args.grad[start + j] * args.weight[j];
    if (normalizes) g = (g - mean - load(args.normalized, start + j) * scale * along_unit) * factor;
    if (args.skip_grad != nullptr) g += args.skip_grad[start + j];
    args.grad_sum[start + j] = g;
    if (args.grad_x != args.grad_sum) args.grad_x[start + j] = g * given.dropout.factor(row, j);
  }
}

// A row's terms of the gradients of weight and bias.
struct ParameterTerms : AsFetched {
  __device__ std::array<float, 2> fetch(int64_t row, int64_t column) const {
    const int64_t index = row * args.shape.cols + column;
    float unit = load(args.normalized, index) * scale_of(args.normalized);
    if (args.kind == NormKind::none) unit /= args.row_factors[row];
    return {args.grad[index] * unit, args.grad[index]};
  }

  NormBackward args;
};

}  // namespace

void layer_norm(Queue& queue, const NormForward& args) {
  launch(queue, "layer_norm", normalize, blocks_for(args.shape.rows, kWarps),
         {args, Dropout(args.dropout)});
}

void layer_norm_backward(Queue& queue, const NormBackward& args) {
  launch(queue, "layer_norm_backward", input_gradient, blocks_for(args.shape.rows, kWarps),
         {args, Dropout(args.dropout)});
  map_rows(queue, "layer_norm_backward", args.shape, ParameterTerms{{}, args},
           std::array{MapOutput{{}, args.grad_weight}, MapOutput{{}, args.grad_bias}});
}

}  // namespace mezzo::kernels::cuda

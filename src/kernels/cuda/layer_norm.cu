#include "kernels/cuda/layer_norm.h"

#include "kernels/cuda/patch.cuh"

namespace mezzo::kernels::cuda {
namespace {

template <class Pass>
struct WithDropout {
  Pass pass;
  Dropout dropout;
};

// A row of dropout(x) + residual, for one warp. Its first 1,024 values stay in registers, and each
// pass computes any others again.
class SummedRow {
 public:
  __device__ SummedRow(const WithDropout<NormForward>& given, int64_t row)
      : given_(given), row_(row) {
#pragma unroll
    for (int strip = 0; strip < kHeld; ++strip) held_[strip] = compute(place(strip));
  }

  // Calls `use(values, place)` for this lane's packs.
  template <class Use>
  __device__ __forceinline__ void each_pack(const Use& use) const {
#pragma unroll
    for (int strip = 0; strip < kHeld; ++strip) {
      if (place(strip).count > 0) use(held_[strip], place(strip));
    }
#pragma unroll 1
    for (int64_t strip = kHeld; place(strip).count > 0; ++strip) {
      use(compute(place(strip)), place(strip));
    }
  }

  // Of `term(value)` over the row. Every lane must call it.
  template <class Combine, class Term>
  __device__ __forceinline__ float reduce(const Term& term) const {
    float result = 0;
    each_pack([&](const Pack& values, Place at) {
      each_value([&](int i) { result = Combine()(result, i < at.count ? term(values[i]) : 0); });
    });
    return over_warp<Combine>(result);
  }

 private:
  static constexpr int kHeld = 4;

  __device__ Place place(int64_t strip) const {
    return {row_, strip * kStrip + int64_t{lane_index()} * kPack, given_.pass.shape.cols};
  }

  __device__ __forceinline__ Pack compute(Place at) const {
    if (at.count == 0) return {};
    const NormForward& args = given_.pass;
    const Pack residual = read(args.residual, args.shape.cols, at);
    Pack sum = dropped(read(args.x, at), given_.dropout, at);
    each_value([&](int i) { sum[i] += residual[i]; });
    return sum;
  }

  const WithDropout<NormForward>& given_;
  int64_t row_;
  std::array<Pack, kHeld> held_;
};

// A row is normalized as (sum - mean) * factor.
struct Moments {
  float mean;
  float factor;
};

__device__ __forceinline__ Moments moments_of(const NormForward& args, const SummedRow& sum) {
  if (args.kind == NormKind::none) {
    if (args.normalized.scale == nullptr) return {0, 1};
    return {0, 1 / range_scale(sum.reduce<Max>([](float x) { return fabsf(x); }))};
  }
  const auto cols = static_cast<float>(args.shape.cols);
  const float mean =
      args.kind == NormKind::layer ? sum.reduce<Sum>([](float x) { return x; }) / cols : 0;
  const float variance = sum.reduce<Sum>([&](float x) { return (x - mean) * (x - mean); }) / cols;
  // An overflowed variance would otherwise normalize its row to zeros, and go unnoticed.
  return {mean, variance == kInfinity ? kNan : 1 / sqrtf(variance + args.eps)};
}

// A normalized row's squares sum to its width, which so bounds each of them.
__device__ inline float unit_bound(const NormForward& args) {
  return sqrtf(static_cast<float>(args.shape.cols));
}

// Every thread must call it.
__device__ __forceinline__ float operand_scale(const NormForward& args) {
  if (args.operand.scale == nullptr) return 1;
  float largest = 0;
  for (int64_t j = thread_index(); j < args.shape.cols; j += kThreads) {
    const float shift = args.bias != nullptr ? fabsf(args.bias[j]) : 0;
    const float bound = unit_bound(args) * fabsf(args.weight[j]) + shift;
    if (blockIdx.x == 0) args.operand_bounds.columns[j] = bound;
    largest = fmaxf(largest, bound);
  }
  largest = over_block<Max>(largest);
  if (blockIdx.x == 0 && thread_index() == 0) *args.operand_bounds.all = largest;
  return range_scale(largest);
}

// A warp takes a row.
__global__ void __launch_bounds__(kThreads) normalize(WithDropout<NormForward> given) {
  const NormForward& args = given.pass;
  const float y_scale = operand_scale(args);
  const int64_t row = int64_t{blockIdx.x} * kWarps + warp_index();
  if (row >= args.shape.rows) return;
  const int64_t cols = args.shape.cols;
  const SummedRow summed(given, row);
  const Moments moments = moments_of(args, summed);

  // NoNorm's factor is its row's own range scale.
  const bool normalizes = args.kind != NormKind::none;
  const bool is_scaled = args.normalized.scale != nullptr && normalizes;
  const float unit_scale = is_scaled ? range_scale(unit_bound(args)) : 1;
  float largest = 0;
  summed.each_pack([&](const Pack& sum, Place at) {
    const Pack weight = read(args.weight, 0, at);
    Pack y = read(args.bias, 0, at);
    Pack unit;
    each_value([&](int i) {
      unit[i] = (sum[i] - moments.mean) * moments.factor;
      y[i] += (normalizes ? unit[i] : sum[i]) * weight[i];
    });
    largest = fmaxf(largest, largest_of(y));
    write(sum, args.sum, cols, at);
    write(y, args.y, cols, at);
    write(y, 1 / y_scale, args.operand, at);
    write(unit, 1 / unit_scale, args.normalized, at);
  });
  const bool lost = args.operand.scale != nullptr && is_lost(over_warp<Max>(largest), y_scale);
  __syncwarp();  // The mark must follow the value that it replaces.
  if (lane_index() != 0) return;
  if (lost) store(kNan, args.operand, row * args.operand.stride);
  args.row_factors[row] = moments.factor;
  if (row != 0) return;
  publish_scale(unit_scale, args.normalized);
  publish_scale(y_scale, args.operand);
}

// Few rows, so that a batch fills the GPU and the second pass finds them in the cache.
constexpr int kBackwardRows = 2 * kWarps;

// Of grad * weight along a row: the mean, and that of its product with the normalized row.
struct RowMeans {
  float plain;
  float along_unit;
};

__device__ __forceinline__ RowMeans means_of(const NormBackward& args, int64_t row) {
  const int64_t cols = args.shape.cols;
  RowMeans sums{};
  for (int64_t column = int64_t{lane_index()} * kPack; column < cols; column += kStrip) {
    const Place at(row, column, cols);
    const Pack grad = read(args.grad, cols, at);
    const Pack weight = read(args.weight, 0, at);
    const Pack unit = read(args.normalized, at);
    each_value([&](int i) {
      sums.plain += grad[i] * weight[i];
      sums.along_unit += grad[i] * weight[i] * unit[i];
    });
  }
  const auto count = static_cast<float>(cols);
  return {args.kind == NormKind::layer ? over_warp<Sum>(sums.plain) / count : 0,
          over_warp<Sum>(sums.along_unit) / count};
}

// A block finds its rows' means, and then goes over them a strip at a time.
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    differentiate_norm(WithDropout<NormBackward> given) {
  const NormBackward& args = given.pass;
  const int64_t cols = args.shape.cols;
  const int64_t first_row = int64_t{blockIdx.x} * kBackwardRows;
  Patch patch{first_row, least(first_row + kBackwardRows, args.shape.rows), 0, cols};
  const bool normalizes = args.kind != NormKind::none;

  __shared__ std::array<RowMeans, kBackwardRows> of_row;
  patch.each_pack([&](Place at) {
    const RowMeans means = normalizes ? means_of(args, at.row) : RowMeans{};
    if (lane_index() == 0) of_row[at.row - first_row] = means;
  });
  __syncthreads();

  for (; patch.first_column < cols; patch.first_column += kStrip) {
    Pack grad_weight{};
    Pack grad_bias{};
    Pack largest{};
    patch.each_pack([&](Place at) {
      const Pack grad = read(args.grad, cols, at);
      const Pack weight = read(args.weight, 0, at);
      Pack grad_sum = read(args.skip_grad, cols, at);
      const Pack unit = read(args.normalized, at);
      const RowMeans means = of_row[at.row - first_row];
      const float factor = args.row_factors[at.row];
      const float to_input = normalizes ? 1 : 1 / factor;
      each_value([&](int i) {
        const float g = grad[i] * weight[i];
        grad_sum[i] += normalizes ? (g - means.plain - unit[i] * means.along_unit) * factor : g;
        grad_weight[i] += grad[i] * (unit[i] * to_input);
        grad_bias[i] += grad[i];
      });
      const Pack grad_x = dropped(grad_sum, given.dropout, at);
      each_value([&](int i) { largest[i] = fmaxf(largest[i], fabsf(grad_x[i])); });
      write(grad_sum, args.grad_sum, cols, at);
      write(grad_x, args.grad_x, cols, at);
    });
    patch.add_to_columns(grad_weight, args.grad_weight);
    patch.add_to_columns(grad_bias, args.grad_bias);
    patch.raise_maxima(largest, args.grad_x_maxima);
  }
}

}  // namespace

void layer_norm(Queue& queue, const NormForward& args) {
  launch(queue, "layer_norm", normalize, blocks_for(args.shape.rows, kWarps),
         {args, Dropout(args.dropout)});
}

void layer_norm_backward(Queue& queue, const NormBackward& args) {
  launch(queue, "layer_norm_backward", differentiate_norm,
         blocks_for(args.shape.rows, kBackwardRows), {args, Dropout(args.dropout)});
}

}  // namespace mezzo::kernels::cuda

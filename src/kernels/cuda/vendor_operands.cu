#include "kernels/cuda/vendor_operands.h"

#include "kernels/cuda/conversions.cuh"

namespace mezzo::kernels::cuda {
namespace {

// The scales of q and k, from their largest magnitudes.
__device__ inline std::array<float, 2> score_scales(float q, float k, float most_product) {
  constexpr int kLeastProduct = -20;
  constexpr int kLeastExponent = -100;  // Keeps the scales normal fp32 numbers.
  if (!(q * k <= most_product)) return {kNan, kNan};
  int of_q = 0;
  int of_k = 0;
  std::frexp(q, &of_q);
  std::frexp(k, &of_k);
  // Zeros fit any scale, so they leave the other one near 1.
  of_q = std::max(q == 0 ? -of_k : of_q, int{kLeastExponent});
  of_k = std::max(k == 0 ? -of_q : of_k, int{kLeastExponent});
  const int product = std::max(of_q + of_k, int{kLeastProduct});
  if (product > 2 * kBoundExponent) return {kNan, kNan};
  return {std::ldexp(1.0F, of_q - product / 2), std::ldexp(1.0F, of_k - (product - product / 2))};
}

struct ForScores {
  Few<3> list;
  ScoreLimits limits;
};

__device__ inline bool holds(const bool* flag) {
  return flag != nullptr && *flag;
}

// The gradient's scale is set for the largest q, k and v, and ordinary tokens beside huge ones
// would get none.
__global__ void __launch_bounds__(kThreads) judge_fit(ForScores args) {
  constexpr float kLargestFp16 = 65504;
  const ScoreLimits& limits = args.limits;
  constexpr float kMostSpread = 0x1p10F;
  const auto& [q, k, v] = args.list.matrices;
  float small_rows = 0;
  for (int64_t row = thread_index(); row < v.shape.rows; row += kThreads) {
    const float largest = v.maxima.rows[row];
    if (largest > 0 && largest * kMostSpread < *v.maxima.all) small_rows = 1;
  }
  small_rows = over_block<Max>(small_rows);
  if (thread_index() != 0) return;
  *limits.unfit =
      small_rows > 0 ||
      *q.maxima.all * *k.maxima.all > fminf(ScoreLimits::kUsualProduct, limits.most_product) ||
      (limits.largest_bias != nullptr && *limits.largest_bias > kLargestFp16);
}

__global__ void __launch_bounds__(kThreads) convert_qkv(ForScores args) {
  constexpr float kRoomAboveValues = 0x1p9F;
  const auto& matrices = args.list.matrices;
  const std::array scales =
      score_scales(*matrices[0].maxima.all, *matrices[1].maxima.all, args.limits.most_product);
  const int index = args.list.index_of_block();
  float scale = index == 0 ? scales[0] : scales[1];
  const bool unfit = holds(args.limits.unfit);
  if (unfit || index == 2) {
    scale = range_scale(*matrices[index].maxima.all * (index == 2 ? args.limits.dropout_gain : 1));
    if (!unfit) scale *= kRoomAboveValues;
  }
  convert_patch(args.list.of_block(), scale);
}

// With B a bound on a head's product of the gradient with v, and in the stored units:
//   the scores' gradient is within B / 2, and a row of it sums to at most B in magnitude,
//   so dq <= scale * B * max|k|,  dk <= scale * queries * B / 2 * max|q|,
//   and dv <= queries * max|gradient|.
__global__ void __launch_bounds__(kThreads) convert_gradient(OutputGradient args) {
  const Maxima& of_grad = args.grad.maxima;
  const std::array scales{*args.scales[0], *args.scales[1], *args.scales[2]};
  float with_v = 0;
  for (int64_t first = warp_index() * args.head_dim; first < args.grad.shape.cols;
       first += kWarps * args.head_dim) {
    float of_head = 0;
    for (int64_t j = first + lane_index(); j < first + args.head_dim; j += kLanes) {
      of_head += of_grad.columns[j] * (args.maxima[2].columns[j] / scales[2]);
    }
    with_v = fmaxf(with_v, over_warp<Sum>(of_head));
  }
  with_v = over_block<Max>(with_v);

  const auto queries = static_cast<float>(args.most_queries);
  const float q = *args.maxima[0].all / scales[0];
  const float k = *args.maxima[1].all / scales[1];
  const float growth = fmaxf(1, fabsf(args.score_scale) * fmaxf(fmaxf(1, k), queries * q / 2));
  const float bound = args.dropout_gain * fmaxf(with_v * growth, queries * *of_grad.all);
  const float scale = range_scale(holds(args.unfit) ? *of_grad.all : bound);
  if (blockIdx.x == 0 && thread_index() == 0) {
    const float of_scores = scale * scales[2];
    args.result_scales[0] = of_scores * scales[1];
    args.result_scales[1] = of_scores * scales[0];
    args.result_scales[2] = scale;
    args.result_scales[3] = of_scores;
  }
  convert_patch({args.grad, 0}, scale);
}

struct PaddedBias {
  __device__ std::array<Pack, 1> operator()(Place at) const {
    const int64_t query = at.row % sizes.queries;
    const int64_t head = at.row / sizes.queries % sizes.heads;
    const int64_t sequence = at.row / sizes.queries / sizes.heads;
    const int64_t keys = args.keys.length(sequence);
    const int64_t in_bias = args.bias_strides.offset(sequence, head, query);
    const int64_t in_keep = args.keep_strides.offset(sequence, head, query);
    Pack values;
    each_value([&](int i) {
      const int64_t key = at.column + i;
      if (key >= keys || (args.keep != nullptr && !args.keep[in_keep + key])) {
        values[i] = -kInfinity;
      } else {
        values[i] =
            args.bias.data != nullptr ? load(args.bias, in_bias + key) * scale_of(args.bias) : 0;
      }
    });
    return {values};
  }

  Attention args;
  PaddedScores sizes;
};

struct BiasGradient {
  Attention args;
  PaddedScores sizes;
  Source grad_scores;
  const bool* unfit;
  float* grad_bias;
};

// A patch of [heads * queries, keys] goes through all sequences, and adds once if they share a
// bias.
__global__ void __launch_bounds__(kThreads) sum_score_gradients(BiasGradient given) {
  if (holds(given.unfit)) return;
  const Attention& args = given.args;
  const PaddedScores& sizes = given.sizes;
  const int64_t rows = sizes.heads * sizes.queries;
  Patch::of({rows, sizes.keys}, blockIdx.x).each_pack([&](Place at) {
    const int64_t head = at.row / sizes.queries;
    const int64_t query = at.row % sizes.queries;
    Pack sums{};
    for (int64_t sequence = 0; sequence < sizes.sequences; ++sequence) {
      if (query < args.queries.length(sequence)) {
        const int64_t end = args.band.end_key(query, args.keys.length(sequence));
        const Pack grad = read(given.grad_scores, {sequence * rows + at.row, at.column, end});
        each_value([&](int i) { sums[i] += grad[i]; });
      }
      if (args.bias_strides.sequence == 0 && sequence + 1 < sizes.sequences) continue;
      float* row = given.grad_bias + args.bias_strides.offset(sequence, head, query);
      each_value([&](int i) {
        if (i < at.count) atomicAdd(row + at.column + i, sums[i]);
      });
      sums = {};
    }
  });
}

}  // namespace

void convert_for_scores(Queue& queue, const std::array<Conversion, 3>& qkv,
                        const ScoreLimits& limits) {
  const ForScores args{Few<3>(qkv), limits};
  if (limits.unfit != nullptr) launch(queue, "convert_for_scores", judge_fit, 1, args);
  launch(queue, "convert_for_scores", convert_qkv, args.list.blocks, args);
}

void convert_output_gradient(Queue& queue, const OutputGradient& args) {
  launch(queue, "convert_output_gradient", convert_gradient, Patch::count(args.grad.shape), args);
}

void write_padded_bias(Queue& queue, const Attention& args, PaddedScores sizes, Target out) {
  map_rows(queue, "padded_bias", {sizes.sequences * sizes.heads * sizes.queries, sizes.keys},
           PaddedBias{args, sizes}, out);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it.
void add_bias_gradient(Queue& queue, const Attention& args, PaddedScores sizes, Source grad_scores,
                       const bool* unfit, float* grad_bias) {
  launch(queue, "bias_gradient", sum_score_gradients,
         Patch::count({sizes.heads * sizes.queries, sizes.keys}),
         {args, sizes, grad_scores, unfit, grad_bias});
}

}  // namespace mezzo::kernels::cuda

#include "kernels/cuda/matmul.h"

#include "kernels/cuda/blas.h"
#include "kernels/cuda/patch.cuh"

namespace mezzo::kernels::cuda {
namespace {

struct WithBias {
  __device__ std::array<Pack, 1> operator()(Place at) const { return {read(values, at)}; }

  Source values;
};

// out = (kept ? out : 0) + bias
void add_bias(Queue& queue, const Product& product, bool kept) {
  const Target& out = product.out;
  const Source start{kept ? out.data : nullptr, out.dtype, out.stride, nullptr, product.bias};
  map_rows(queue, "bias", {product.batch * product.m, product.n}, WithBias{start}, out);
}

struct TwoScales {
  const float* a;
  const float* b;
  float* product;
};

__global__ void __launch_bounds__(kThreads) multiply_scales(TwoScales args) {
  if (thread_index() == 0) *args.product = *args.a * *args.b;
}

// On the device, or null for 1.
const float* alpha_of(Queue& queue, const Product& product) {
  if (product.alpha != nullptr) return product.alpha;
  const float* a = product.a.values.scale;
  const float* b = product.b.values.scale;
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  auto* both = static_cast<float*>(queue.scratch(sizeof(float)));
  launch(queue, "multiply_scales", multiply_scales, 1, {a, b, both});
  return both;
}

// In the units of the stored values, where nothing overflows.
__global__ void __launch_bounds__(kThreads) bound_results(ResultScaling args) {
  constexpr float kLeastFp16 = 0x1p-24F;  // Rounding may double a value below this.
  const float a_scale = *args.a.scale;
  std::array<float, 3> sums{};
#pragma unroll
  for (int part = 0; part < 3; ++part) {
    const BoundedFactor& b = args.b[part];
    if (b.scale == nullptr) continue;
    for (int64_t k = thread_index(); k < args.k; k += kThreads) {
      sums[part] += (args.a.terms[k] / a_scale + kLeastFp16) * (b.terms[k] / *b.scale + kLeastFp16);
    }
    sums[part] = over_block<Sum>(sums[part]);
  }
  float shift = 0;
  for (size_t j = thread_index(); j < args.bias.size(); j += kThreads) {
    shift = fmaxf(shift, fabsf(args.bias[j]));
  }
  shift = over_block<Max>(shift);
  if (thread_index() != 0) return;
  const float shrink = range_scale(fmaxf(sums[0], fmaxf(sums[1], sums[2])));
  *args.alpha = 1 / shrink;
  *args.bound = sums[0] * a_scale * *args.b[0].scale + shift;
#pragma unroll
  for (int part = 0; part < 3; ++part) {
    if (args.b[part].scale != nullptr) args.scales[part] = shrink * a_scale * *args.b[part].scale;
  }
}

}  // namespace

void matmul(Queue& queue, const Product& product) {
  if (product.m == 0 || product.n == 0) return;
  if (product.k == 0) {
    add_bias(queue, product, product.accumulate);
    return;
  }

  Trace::record({"matmul", "cublas", to_string(product.a.values.dtype)},
                product.batch * product.m * product.n * product.k);
  static constexpr std::array kZeroAndOne{0.0F, 1.0F};
  const float* alpha = alpha_of(queue, product);
  const float* constants = alpha != nullptr ? queue.zero_and_one() : kZeroAndOne.data();
  const Coefficients coefficients{.alpha = alpha != nullptr ? alpha : constants + 1,
                                  .beta = constants + (product.accumulate ? 1 : 0),
                                  .on_device = alpha != nullptr};
  if (product.bias != nullptr && try_gemm_with_bias(queue, product, coefficients)) return;
  gemm(queue, product, coefficients);
  if (product.bias != nullptr) add_bias(queue, product, /*kept=*/true);
}

void choose_result_scales(Queue& queue, const ResultScaling& args) {
  launch(queue, "choose_result_scales", bound_results, 1, args);
}

}  // namespace mezzo::kernels::cuda

#include "kernels/cpu/layer_norm.h"

#include <cmath>

#include "kernels/cpu/column_sums.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/dropout-inl.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE float mean_of(Vec sums, int64_t count) {
  return hn::ReduceSum(kFloats, sums) / static_cast<float>(count);
}

float inverse_deviation(const float* row, int64_t size, float mean, float eps) {
  Vec squares = splat(0);
  for_each_vector(size, [&](int64_t i, auto n) {
    const Vec centered = first_lanes(load(row + i, n) - splat(mean), n);
    squares = hn::MulAdd(centered, centered, squares);
  });
  // An overflowed variance would otherwise normalize the row to zeros, and go unnoticed.
  const float variance = mean_of(squares, size);
  return std::isinf(variance) ? NAN : 1 / std::sqrt(variance + eps);
}

float row_factor(const LayerNormForward& args, const float* row, float mean) {
  if (args.kind != NormKind::none) return inverse_deviation(row, args.cols, mean, args.eps);
  if (!args.range_scaled || args.normalized.data == nullptr) return 1;
  return std::ldexp(1 / range_scale(largest_magnitude(row, args.cols)), -kBoundExponent);
}

// Arguments come by value, so that the compiler knows that no store changes them.
template <class T>
void normalize_row(const LayerNormForward args,
                   int64_t row) {  // NOLINT(performance-unnecessary-value-param)
  const int64_t start = row * args.cols;
  float* y = args.y + start;
  float* sum = args.sum != nullptr ? args.sum + start : y;

  const RowDropout drop(args.dropout, row);
  Vec total = splat(0);
  for_each_vector(args.cols, [&](int64_t i, auto n) {
    prefetch_ahead(args.x + start + i);
    prefetch_ahead(y + i);
    Vec v = load(args.x + start + i, n) * drop.factor(i);
    if (args.residual != nullptr) v += load(args.residual + start + i, n);
    store(v, sum + i, n);
    total += v;
  });
  const float mean = args.kind == NormKind::layer ? mean_of(total, args.cols) : 0;
  const float factor = row_factor(args, sum, mean);
  args.row_factors[row] = factor;

  T* saved = static_cast<T*>(args.normalized.data);
  const Vec y_factor = splat(args.kind == NormKind::none ? 1 : factor);
  const Vec saved_factor = splat(factor / args.normalized.scale);
  for_each_vector(args.cols, [&](int64_t i, auto n) {
    const Vec centered = load(sum + i, n) - splat(mean);
    const Vec bias = args.bias != nullptr ? load(args.bias + i, n) : splat(0);
    store(hn::MulAdd(centered * y_factor, load(args.weight + i, n), bias), y + i, n);
    if (saved == nullptr) return;
    prefetch_ahead(saved + start + i);
    store(centered * saved_factor, saved + start + i, n);
  });
}

void layer_norm(const LayerNormForward& args) {
  trace("layer_norm");
  with_type(args.normalized.dtype, [&]<class T>() {
    Chunks(args.rows, args.cols).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) normalize_row<T>(args, row);
    });
  });
}

// With g = grad * weight: grad_sum = (g - mean(g) - normalized * mean(g * normalized)) / std. An
// RMS norm lacks the second term, and NoNorm all but the first.
template <class T>
void backward_row(const LayerNormBackward args, int64_t row, float* grad_weight,
                  float* grad_bias) {  // NOLINT(performance-unnecessary-value-param)
  const int64_t cols = args.normalized.cols;
  const int64_t start = row * cols;
  const bool normalizes = args.kind != NormKind::none;
  const T* saved = static_cast<const T*>(args.normalized.data) + start;
  const Vec saved_factor = splat(args.normalized.scale / (normalizes ? 1 : args.row_factors[row]));

  Vec total = splat(0);
  Vec projection = splat(0);
  for_each_vector(cols, [&](int64_t i, auto n) {
    prefetch_ahead(saved + i);
    prefetch_ahead(args.grad + start + i);
    prefetch_ahead(args.grad_sum + start + i);
    const Vec normalized = load(saved + i, n) * saved_factor;
    const Vec grad = load(args.grad + start + i, n);
    const Vec g = grad * load(args.weight + i, n);
    total += g;
    projection = hn::MulAdd(g, normalized, projection);
    add_to(grad * normalized, grad_weight + i, n);
    if (grad_bias != nullptr) add_to(grad, grad_bias + i, n);
  });
  const Vec mean = splat(args.kind == NormKind::layer ? mean_of(total, cols) : 0);
  const Vec mean_projection = splat(normalizes ? mean_of(projection, cols) : 0);
  const Vec inverse_std = splat(normalizes ? args.row_factors[row] : 1);

  const RowDropout drop(args.dropout, row);
  for_each_vector(cols, [&](int64_t i, auto n) {
    const Vec g = hn::MulSub(load(args.grad + start + i, n), load(args.weight + i, n), mean);
    Vec grad_sum =
        hn::NegMulAdd(load(saved + i, n) * saved_factor, mean_projection, g) * inverse_std;
    if (args.skip_grad != nullptr) grad_sum += load(args.skip_grad + start + i, n);
    store(grad_sum, args.grad_sum + start + i, n);
    if (!args.dropout.active()) return;
    prefetch_ahead(args.grad_x + start + i);
    store(grad_sum * drop.factor(i), args.grad_x + start + i, n);
  });
}

void layer_norm_backward(const LayerNormBackward& args) {
  trace("layer_norm_backward");
  const Chunks chunks(args.normalized.rows, args.normalized.cols);
  ColumnSums grad_weight(chunks.count(), args.normalized.cols, args.grad_weight);
  ColumnSums grad_bias(chunks.count(), args.normalized.cols, args.grad_bias);
  with_type(args.normalized.dtype, [&]<class T>() {
    chunks.run([&](int64_t chunk, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        backward_row<T>(args, row, grad_weight.of(chunk), grad_bias.of(chunk));
      }
    });
  });
  grad_weight.write_total();
  grad_bias.write_total();
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void layer_norm(const LayerNormForward& args) {
  MEZZO_DISPATCH(layer_norm)(args);
}

void layer_norm_backward(const LayerNormBackward& args) {
  MEZZO_DISPATCH(layer_norm_backward)(args);
}

}  // namespace mezzo::kernels
#endif

#include "kernels/cpu/optimizer.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/optimizer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// Fixed, so that sums are grouped alike whatever the number of threads.
constexpr int64_t kPieceElements = 32768;

struct Piece {
  size_t tensor;
  int64_t begin;
  int64_t size;
};

// `elements` maps a tensor to the span that gives its size.
template <class Tensor, class Elements = std::identity>
std::vector<Piece> cut(std::span<const Tensor> tensors, Elements elements = {}) {
  std::vector<Piece> pieces;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const int64_t size = std::ssize(std::invoke(elements, tensors[tensor]));
    for (int64_t begin = 0; begin < size; begin += kPieceElements) {
      pieces.push_back({tensor, begin, std::min(kPieceElements, size - begin)});
    }
  }
  return pieces;
}

// Squares are taken in double, where that of the largest float is far from overflow.
Magnitude magnitude_of(const float* values, int64_t size) {
  const hn::Repartition<double, Floats> doubles;
  const hn::Half<Floats> half;
  Vec max_abs = hn::Zero(kFloats);
  auto lower_sum = hn::Zero(doubles);
  auto upper_sum = hn::Zero(doubles);
  const auto add = [&](int64_t i, auto n) HWY_ATTR {
    const Vec v = load(values + i, n);
    const auto lower = hn::PromoteTo(doubles, hn::LowerHalf(half, v));
    const auto upper = hn::PromoteTo(doubles, hn::UpperHalf(half, v));
    max_abs = hn::Max(max_abs, hn::Abs(v));
    lower_sum = hn::MulAdd(lower, lower, lower_sum);
    upper_sum = hn::MulAdd(upper, upper, upper_sum);
  };
  // A core draws several streams from memory faster than it does one.
  constexpr int64_t kStreams = 8;
  const int64_t length = size / (kStreams * kLineFloats) * kLineFloats;
  for (int64_t line = 0; line < length; line += kLineFloats) {
    for (int64_t start = line; start < kStreams * length; start += length) {
      prefetch_ahead(values + start, kPrefetchDistance / kStreams);
      for (int64_t i = 0; i < kLineFloats; i += kLanes) add(start + i, Whole());
    }
  }
  for_each_vector(size - kStreams * length,
                  [&](int64_t i, auto n) HWY_ATTR { add(kStreams * length + i, n); });
  return {hn::ReduceMax(kFloats, max_abs), hn::ReduceSum(doubles, hn::Add(lower_sum, upper_sum))};
}

std::vector<Magnitude> magnitudes(std::span<const std::span<float>> tensors) {
  trace("magnitudes");
  const std::vector<Piece> pieces = cut(tensors);
  std::vector<Magnitude> parts(pieces.size());
  parallel_for(std::ssize(pieces), [&](int64_t task) HWY_ATTR {
    const Piece& piece = pieces[task];
    parts[task] = magnitude_of(tensors[piece.tensor].data() + piece.begin, piece.size);
  });

  std::vector<Magnitude> totals(tensors.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    Magnitude& total = totals[pieces[i].tensor];
    total.max_abs = std::max(total.max_abs, parts[i].max_abs);
    total.sum_of_squares += parts[i].sum_of_squares;
  }
  return totals;
}

void rescale(std::span<const std::span<float>> tensors, float factor) {
  trace("rescale");
  const std::vector<Piece> pieces = cut(tensors);
  parallel_for(std::ssize(pieces), [&](int64_t task) HWY_ATTR {
    const Piece& piece = pieces[task];
    float* values = tensors[piece.tensor].data() + piece.begin;
    const Vec by = splat(factor);
    for_each_vector(piece.size, [&](int64_t i, auto n) HWY_ATTR {
      store(hn::Mul(load(values + i, n), by), values + i, n);
    });
  });
}

void sgd_piece(const SgdTensor& tensor, const Piece& piece, Vec grad_factor, Vec step_size) {
  float* weight = tensor.weight.data() + piece.begin;
  const float* grad = tensor.grad + piece.begin;
  const Vec decay = splat(tensor.decay);
  for_each_vector(piece.size, [&](int64_t i, auto n) HWY_ATTR {
    const Vec g = hn::Mul(load(grad + i, n), grad_factor);
    store(hn::NegMulAdd(step_size, g, hn::Mul(load(weight + i, n), decay)), weight + i, n);
  });
}

void sgd(std::span<const SgdTensor> tensors, float grad_factor, float step_size) {
  trace("sgd");
  const std::vector<Piece> pieces = cut(tensors, &SgdTensor::weight);
  parallel_for(std::ssize(pieces), [&](int64_t task) HWY_ATTR {
    sgd_piece(tensors[pieces[task].tensor], pieces[task], splat(grad_factor), splat(step_size));
  });
}

// The moments of a rare token's row decay for thousands of steps. Subnormal ones would slow every
// later step on many processors, and rounding would keep them from ever reaching 0.
HWY_INLINE Vec flush_subnormal(Vec v) {
  return hn::IfThenZeroElse(hn::Abs(v) < splat(std::numeric_limits<float>::min()), v);
}

void adamw_piece(const AdamWTensor& tensor, const Piece& piece, Vec grad_factor,
                 const AdamWConstants& constants) {
  float* weight = tensor.weight.data() + piece.begin;
  const float* grad = tensor.grad + piece.begin;
  float* mean = tensor.mean + piece.begin;
  float* variance = tensor.variance + piece.begin;
  const Vec mean_rate = splat(static_cast<float>(1 - constants.beta1));
  const Vec variance_rate = splat(static_cast<float>(1 - constants.beta2));
  const Vec beta2 = splat(static_cast<float>(constants.beta2));
  const Vec eps = splat(static_cast<float>(constants.eps));
  const Vec decay = splat(tensor.decay);
  const Vec step_size = splat(tensor.step_size);
  const Vec correction = splat(tensor.variance_correction);
  const bool decays = tensor.decay != 1;

  for_each_vector(piece.size, [&](int64_t i, auto n) HWY_ATTR {
    for (const float* stream : std::array<const float*, 4>{grad, mean, variance, weight})
      prefetch_ahead(stream + i, kPrefetchDistance / 4);
    const Vec g = hn::Mul(load(grad + i, n), grad_factor);
    const Vec old_m = load(mean + i, n);
    const Vec old_v = load(variance + i, n);
    // The row of a token that was never seen stays as it is, and is not worth writing.
    if (!decays && hn::AllTrue(kFloats, hn::Or3(g, old_m, old_v) == splat(0))) return;
    const Vec m = hn::MulAdd(mean_rate, hn::Sub(g, old_m), old_m);
    const Vec v = hn::MulAdd(hn::Mul(variance_rate, g), g, hn::Mul(beta2, old_v));
    const Vec direction = hn::Div(m, hn::MulAdd(hn::Sqrt(v), correction, eps));
    store(flush_subnormal(m), mean + i, n);
    store(flush_subnormal(v), variance + i, n);
    store(hn::NegMulAdd(step_size, direction, hn::Mul(load(weight + i, n), decay)), weight + i, n);
  });
}

void adamw(std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants) {
  trace("adamw");
  const std::vector<Piece> pieces = cut(tensors, &AdamWTensor::weight);
  parallel_for(std::ssize(pieces), [&](int64_t task) HWY_ATTR {
    adamw_piece(tensors[pieces[task].tensor], pieces[task], splat(grad_factor), constants);
  });
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

std::vector<Magnitude> magnitudes(std::span<const std::span<float>> tensors) {
  return MEZZO_DISPATCH(magnitudes)(tensors);
}

void rescale(std::span<const std::span<float>> tensors, float factor) {
  MEZZO_DISPATCH(rescale)(tensors, factor);
}

void sgd(std::span<const SgdTensor> tensors, float grad_factor, float step_size) {
  MEZZO_DISPATCH(sgd)(tensors, grad_factor, step_size);
}

void adamw(std::span<const AdamWTensor> tensors, float grad_factor,
           const AdamWConstants& constants) {
  MEZZO_DISPATCH(adamw)(tensors, grad_factor, constants);
}

}  // namespace mezzo::kernels
#endif

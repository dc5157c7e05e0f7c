#include "kernels/cpu/activation.h"

#include <algorithm>
#include <numbers>

#include "kernels/cpu/column_sums.h"
#include "kernels/cpu/survey.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/dropout-inl.h"
#include "kernels/cpu/exp-inl.h"
#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mezzo::kernels::HWY_NAMESPACE {
namespace {

// Each activation is z * gate(z), so its slope is gate(z) + z * gate'(z).
struct Gate {
  Vec value;
  Vec slope;
};

HWY_INLINE Gate sigmoid(Vec x) {
  const Vec e = exp_nonpositive(hn::Neg(hn::Abs(x)));
  const Vec upper = splat(1) / (splat(1) + e);  // sigmoid(|x|)
  const Vec lower = e * upper;
  return {hn::IfThenElse(x < splat(0), lower, upper), upper * lower};
}

// The normal distribution and its density. The tail is formula 7.1.26 of Abramowitz and Stegun,
// good to 7.5e-8, and shares its exponential with the density.
HWY_INLINE Gate normal_cdf(Vec z) {
  constexpr float kInvSqrt2 = std::numbers::sqrt2_v<float> / 2;
  const Vec e = exp_nonpositive(z * z * splat(-0.5F));
  const Vec t = splat(1) / hn::MulAdd(hn::Abs(z), splat(0.3275911F * kInvSqrt2), splat(1));
  Vec series = splat(1.061405429F / 2);
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::MulAdd(series, t, splat(term / 2));
  }
  const Vec tail = series * t * e;
  return {hn::IfThenElse(z < splat(0), tail, splat(1) - tail),
          e * splat(std::numbers::inv_sqrtpi_v<float> * kInvSqrt2)};
}

// (1 + tanh(u)) / 2 = sigmoid(2u), where u = sqrt(2 / pi) * (z + 0.044715 z^3).
HWY_INLINE Gate tanh_cdf(Vec z) {
  constexpr float kLinear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kCubic = kLinear * 0.044715F;
  // The gate is exactly 0 or 1 long before |z| = 20; the cap keeps its slope from being 0 * inf.
  const Vec square = hn::Min(z * z, splat(400));
  const Gate gate = sigmoid(z * hn::MulAdd(square, splat(kCubic), splat(kLinear)));
  return {gate.value, gate.slope * hn::MulAdd(square, splat(3 * kCubic), splat(kLinear))};
}

template <Activation kFunction>
HWY_INLINE Gate gate_of(Vec z) {
  if constexpr (kFunction == Activation::gelu) return normal_cdf(z);
  if constexpr (kFunction == Activation::gelu_tanh) return tanh_cdf(z);
  if constexpr (kFunction == Activation::silu) return sigmoid(z);
  return {hn::IfThenElseZero(z > splat(0), splat(1)), splat(0)};
}

// Calls body.operator()<kFunction, T>().
template <class Body>
void with_function(Activation f, Dtype dtype, const Body& body) {
  with_type(dtype, [&]<class T>() {
    switch (f) {
      case Activation::gelu:
        return body.template operator()<Activation::gelu, T>();
      case Activation::gelu_tanh:
        return body.template operator()<Activation::gelu_tanh, T>();
      case Activation::relu:
        return body.template operator()<Activation::relu, T>();
      case Activation::silu:
        return body.template operator()<Activation::silu, T>();
    }
  });
}

// Arguments come by value, so that the compiler knows that no store changes them.
template <Activation kFunction, class T>
void activate_row(const ActivationForward args,  // NOLINT(performance-unnecessary-value-param)
                  int64_t row, int64_t left, int64_t width) {
  const int64_t start = row * args.cols + left;
  const int64_t ahead = distance_in_tile(width, args.cols);
  const auto write = [start, ahead](Vec v, const Narrowed& to, float factor, int64_t i, auto n) {
    if (to.data == nullptr) return;
    prefetch_ahead(static_cast<T*>(to.data) + start + i, ahead);
    store(v * splat(factor), static_cast<T*>(to.data) + start + i, n);
  };
  const float out_factor = 1 / args.out.scale;
  const float z_factor = 1 / args.saved_z.scale;
  const float linear_factor = 1 / args.saved_linear.scale;
  const RowDropout drop(args.dropout, row);
  for_each_vector(width, [&](int64_t i, auto n) {
    prefetch_ahead(args.z + start + i, ahead);
    const Vec z = load(args.z + start + i, n);
    write(z, args.saved_z, z_factor, i, n);
    Vec out = z * gate_of<kFunction>(z).value;
    if (args.linear != nullptr) {
      prefetch_ahead(args.linear + start + i, ahead);
      const Vec linear = load(args.linear + start + i, n);
      write(linear, args.saved_linear, linear_factor, i, n);
      out *= linear;
    }
    write(out * drop.factor(left + i), args.out, out_factor, i, n);
  });
}

void activate(const ActivationForward& args) {
  trace("activate");
  with_function(args.f, args.out.dtype, [&]<Activation kFunction, class T>() {
    Tiles(args.rows, args.cols, args.out.survey != nullptr).run([&](const Tile& tile) {
      Surveyor surveyor(args.out, args.rows, args.cols, tile);
      for (int64_t row = tile.top; row < tile.bottom; ++row) {
        activate_row<kFunction, T>(args, row, tile.left, tile.right - tile.left);
        surveyor.reach(row);
      }
    });
  });
}

template <class T, class Count>
HWY_INLINE Vec read(const Operand& from, int64_t i, Count n) {
  return load(static_cast<const T*>(from.data) + i, n) * splat(from.scale);
}

template <Activation kFunction, class T>
void backward_row(const ActivationBackward args,  // NOLINT(performance-unnecessary-value-param)
                  int64_t row, int64_t left, int64_t width, float* column_sums) {
  const int64_t start = row * args.z.cols + left;
  const int64_t ahead = distance_in_tile(width, args.z.cols);
  const Vec z_factor = splat(1 / args.grad_z.scale);
  const Vec linear_factor = splat(1 / args.grad_linear.scale);
  const RowDropout drop(args.dropout, row);
  for_each_vector(width, [&](int64_t i, auto n) {
    prefetch_ahead(static_cast<const T*>(args.z.data) + start + i, ahead);
    prefetch_ahead(args.grad + start + i, ahead);
    prefetch_ahead(static_cast<T*>(args.grad_z.data) + start + i, ahead);
    const Vec z = read<T>(args.z, start + i, n);
    const Gate gate = gate_of<kFunction>(z);
    Vec grad = load(args.grad + start + i, n) * drop.factor(left + i);
    if (args.linear.data != nullptr) {
      prefetch_ahead(static_cast<const T*>(args.linear.data) + start + i, ahead);
      prefetch_ahead(static_cast<T*>(args.grad_linear.data) + start + i, ahead);
      store(grad * (z * gate.value) * linear_factor,
            static_cast<T*>(args.grad_linear.data) + start + i, n);
      grad *= read<T>(args.linear, start + i, n);
    }
    grad *= hn::MulAdd(z, gate.slope, gate.value);
    store(grad * z_factor, static_cast<T*>(args.grad_z.data) + start + i, n);
    if (column_sums != nullptr) add_to(grad, column_sums + left + i, n);
  });
}

void activate_backward(const ActivationBackward& args) {
  trace("activate_backward");
  const int64_t rows = args.z.rows;
  const int64_t cols = args.z.cols;
  const Tiles tiles(rows, cols, args.grad_z.survey != nullptr);
  ColumnSums sums(tiles.bands(), cols, args.column_sums);
  with_function(args.f, args.z.dtype, [&]<Activation kFunction, class T>() {
    tiles.run([&](const Tile& tile) {
      Surveyor of_z(args.grad_z, rows, cols, tile);
      Surveyor of_linear(args.grad_linear, rows, cols, tile);
      for (int64_t row = tile.top; row < tile.bottom; ++row) {
        backward_row<kFunction, T>(args, row, tile.left, tile.right - tile.left,
                                   sums.of(tile.band));
        of_z.reach(row);
        of_linear.reach(row);
      }
    });
  });
  sums.write_total();
}

// For each of the N vectors that values(i, n) gives, its largest magnitude over [0, size).
template <size_t N, class Values>
std::array<float, N> largest_magnitudes(int64_t size, const Values& values) {
  std::array<Maximum, N> found;
  Chunks(size, 1).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
    std::array<Vec, N> maxima;
    for (Vec& maximum : maxima) maximum = splat(0);
    for_each_vector(end - begin, [&](int64_t i, auto n) {
      const std::array<Vec, N> next = values(begin + i, n);
      for (size_t j = 0; j < N; ++j) maxima[j] = hn::Max(hn::Abs(next[j]), maxima[j]);
    });
    for (size_t j = 0; j < N; ++j) found[j].raise(hn::ReduceMax(kFloats, maxima[j]));
  });
  std::array<float, N> largest{};
  std::ranges::transform(found, largest.begin(), &Maximum::value);
  return largest;
}

float gated_bound(const ActivationForward& args) {
  trace("gated_bound");
  float bound = 0;
  with_function(args.f, Dtype::fp32, [&]<Activation kFunction, class T>() {
    bound = largest_magnitudes<1>(args.rows * args.cols, [&](int64_t i, auto n) {
      const Vec z = load(args.z + i, n);
      return std::array{z * gate_of<kFunction>(z).value * load(args.linear + i, n)};
    })[0];
  });
  return bound;
}

std::array<float, 2> gated_gradient_bounds(const ActivationBackward& args) {
  trace("gated_gradient_bounds");
  std::array<float, 2> bounds{};
  with_function(args.f, args.z.dtype, [&]<Activation kFunction, class T>() {
    bounds = largest_magnitudes<2>(args.z.rows * args.z.cols, [&](int64_t i, auto n) {
      const Vec z = read<T>(args.z, i, n);
      const Gate gate = gate_of<kFunction>(z);
      const Vec grad = load(args.grad + i, n);
      return std::array{grad * read<T>(args.linear, i, n) * hn::MulAdd(z, gate.slope, gate.value),
                        grad * (z * gate.value)};
    });
  });
  return bounds;
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void activate(const ActivationForward& args) {
  MEZZO_DISPATCH(activate)(args);
}

void activate_backward(const ActivationBackward& args) {
  MEZZO_DISPATCH(activate_backward)(args);
}

float gated_bound(const ActivationForward& args) {
  return MEZZO_DISPATCH(gated_bound)(args);
}

std::array<float, 2> gated_gradient_bounds(const ActivationBackward& args) {
  return MEZZO_DISPATCH(gated_gradient_bounds)(args);
}

}  // namespace mezzo::kernels
#endif

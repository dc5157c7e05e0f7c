#include "kernels/cpu/activation.h"

#include <numbers>

#include "kernels/cpu/column_sums.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cpp"
#include <hwy/foreach_target.h>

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

void activate(Activation f, const float* z, int64_t size, const Narrowed& out,
              const Narrowed& saved) {
  trace("activate");
  with_function(f, out.dtype, [&]<Activation kFunction, class T>() {
    Chunks(size, 1).run([&](int64_t /*chunk*/, int64_t begin, int64_t end) {
      const float* from = z + begin;
      T* to = static_cast<T*>(out.data) + begin;
      T* copy = saved.data != nullptr ? static_cast<T*>(saved.data) + begin : nullptr;
      const Vec out_factor = splat(1 / out.scale);
      const Vec copy_factor = splat(1 / saved.scale);
      for_each_vector(end - begin, [&](int64_t i, auto n) {
        const Vec x = load(from + i, n);
        store(x * gate_of<kFunction>(x).value * out_factor, to + i, n);
        if (copy != nullptr) store(x * copy_factor, copy + i, n);
      });
    });
  });
}

void activate_backward(Activation f, const float* grad, const Operand& z, const Narrowed& dz,
                       float* column_sums) {
  trace("activate_backward");
  const Chunks chunks(z.rows, z.cols);
  ColumnSums sums(chunks, z.cols, column_sums);
  with_function(f, z.dtype, [&]<Activation kFunction, class T>() {
    chunks.run([&](int64_t chunk, int64_t begin, int64_t end) {
      float* sum = sums.of(chunk);
      const Vec z_factor = splat(z.scale);
      const Vec dz_factor = splat(1 / dz.scale);
      for (int64_t row = begin; row < end; ++row) {
        const T* from = static_cast<const T*>(z.data) + row * z.cols;
        const float* upstream = grad + row * z.cols;
        T* to = static_cast<T*>(dz.data) + row * z.cols;
        for_each_vector(z.cols, [&](int64_t i, auto n) {
          const Vec x = load(from + i, n) * z_factor;
          const Gate gate = gate_of<kFunction>(x);
          const Vec g = load(upstream + i, n) * hn::MulAdd(x, gate.slope, gate.value);
          store(g * dz_factor, to + i, n);
          if (sum != nullptr) add_to(g, sum + i, n);
        });
      }
    });
  });
  sums.write_total();
}

}  // namespace
}  // namespace mezzo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mezzo::kernels {

void activate(Activation f, const float* z, int64_t size, const Narrowed& out,
              const Narrowed& saved) {
  MEZZO_DISPATCH(activate)(f, z, size, out, saved);
}

void activate_backward(Activation f, const float* grad, const Operand& z, const Narrowed& dz,
                       float* column_sums) {
  MEZZO_DISPATCH(activate_backward)(f, grad, z, dz, column_sums);
}

}  // namespace mezzo::kernels
#endif

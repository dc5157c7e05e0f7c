#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "mezzo/core/export.h"
#include "mezzo/core/named_tensors.h"
#include "mezzo/core/precision.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

/// Numerical checks for any test framework. mezzo/testing.h has them as GoogleTest assertions.
/// The namespace is not `testing`, which would hide GoogleTest's from code that uses `mezzo`.
namespace mezzo {
namespace MEZZO_PUBLIC test {

/// The largest relative error of one rounding: 2^-24, 2^-11 or 2^-8.
double unit_roundoff(Precision precision);

/// The relative error to allow a result that has so many rounded operands behind it: 3 u sqrt(n),
/// since roundings are independent and layers amplify them. In fp32 n is 16 times larger, because
/// sums and exponentials round as coarsely as operands do. Throws InputError unless n is positive.
double tolerance(Precision precision, int64_t roundings);

/// |actual - expected| / |expected| in the 2-norm, computed in fp64. Equal elements add no error,
/// even infinite ones. Any other non-finite element gives NaN or infinity, which fail every `<`.
/// Dtypes and devices may differ. Throws InputError if the shapes do.
double relative_error(const at::Tensor& actual, const at::Tensor& expected);

/// Returns a floating tensor of any shape. It is called several times, and must compute the same
/// each time; LibTorch's generators are put back before each call.
using Forward = std::function<at::Tensor()>;

struct AgreementOptions {
  Precision precision = Precision::fp16;
  bool range_scaling = true;
  /// For the relative error of a layer's output. By default `tolerance` for two roundings in each
  /// layer up to that one.
  std::optional<double> output_tolerance = {};
  /// For that of the gradient of a layer's parameters. By default `tolerance` for five roundings in
  /// every layer, plus the square root of the last output's, since rounding can flip a ReLU.
  std::optional<double> gradient_tolerance = {};
};

/// Each of these describes what is wrong, or returns nothing.

/// Whether the shapes are equal and `relative_error` is within `tolerance(precision, roundings)`.
std::optional<std::string> find_difference(const at::Tensor& actual, const at::Tensor& expected,
                                           Precision precision, int64_t roundings);

/// Runs `forward` and its backward pass in fp32 and in `options.precision`, as `MixedPrecision`
/// does, and names the first layer to drift: by its output on the way forward, or else by its
/// gradient on the way back. A result of several elements is reduced with fixed random weights.
/// The module keeps its weights, buffers and mode, and loses its gradients. Throws InputError
/// unless its parameters are fp32 and the result has a gradient.
std::optional<std::string> find_drift(torch::nn::Module& module, const Forward& forward,
                                      const AgreementOptions& options);

/// Compares the gradient of `forward` for each of `tensors` that requires one with central
/// differences along random directions. The tensors keep their values and gradients. Throws
/// InputError unless they and the result are fp64, and one of them requires a gradient.
std::optional<std::string> find_wrong_gradient(const NamedTensors& tensors, const Forward& forward);

/// The same for a module's parameters. Call `module.to(at::kDouble)` first.
std::optional<std::string> find_wrong_gradient(torch::nn::Module& module, const Forward& forward);

/// While it lives, makes a parameter's gradient non-finite, as an overflow in fp16 would.
class OverflowInjection {
 public:
  /// Spoils the next `passes` backward passes that reach the parameter. Throws InputError unless
  /// the module has a trainable one of that name.
  OverflowInjection(torch::nn::Module& module, const std::string& parameter, int64_t passes = 1);
  OverflowInjection(const OverflowInjection&) = delete;
  OverflowInjection& operator=(const OverflowInjection&) = delete;
  ~OverflowInjection();

  /// How many passes it has spoilt so far.
  int64_t injected() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace MEZZO_PUBLIC test
}  // namespace mezzo

#include <cmath>
#include <format>
#include <limits>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/testing/checks.h"

namespace mezzo::test {
namespace {

at::Tensor in_fp64(const at::Tensor& tensor) {
  return tensor.detach().to(at::kCPU, at::kDouble);
}

bool have_one_shape(const at::Tensor& a, const at::Tensor& b) {
  return a.defined() && b.defined() && a.sizes() == b.sizes();
}

std::string describe_shapes(const at::Tensor& actual, const at::Tensor& expected) {
  return std::format("expected the shape of {}; got {}", describe(expected), describe(actual));
}

at::Tensor differences(const at::Tensor& actual, const at::Tensor& expected) {
  return (actual - expected).abs().masked_fill(actual.eq(expected), 0);
}

std::string describe_worst_element(const at::Tensor& actual, const at::Tensor& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto worst =
      differences(actual, expected).nan_to_num(kInfinity, kInfinity).argmax().item<int64_t>();
  std::vector<int64_t> index(actual.dim());
  for (int64_t axis = actual.dim() - 1, rest = worst; axis >= 0; rest /= actual.size(axis--)) {
    index[axis] = rest % actual.size(axis);
  }
  return std::format("Element {} is furthest off: {:.7g}, not {:.7g}",
                     describe(at::IntArrayRef(index)), actual.flatten()[worst].item<double>(),
                     expected.flatten()[worst].item<double>());
}

}  // namespace

double unit_roundoff(Precision precision) {
  if (precision == Precision::fp32) return 0x1p-24;
  if (precision == Precision::int16) return 0x1p-10;
  return precision == Precision::fp16 ? 0x1p-11 : 0x1p-8;
}

double tolerance(Precision precision, int64_t roundings) {
  if (roundings <= 0) fail("the number of roundings must be positive, not {}", roundings);
  const double count = static_cast<double>(roundings) * (precision == Precision::fp32 ? 16 : 1);
  return 3 * unit_roundoff(precision) * std::sqrt(count);
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  if (!have_one_shape(actual, expected)) {
    fail("relative_error: {}", describe_shapes(actual, expected));
  }
  const at::Tensor exact = in_fp64(expected);
  const auto error = differences(in_fp64(actual), exact).norm().item<double>();
  return error == 0 ? 0 : error / exact.nan_to_num(0, 0, 0).norm().item<double>();
}

std::optional<std::string> find_difference(const at::Tensor& actual, const at::Tensor& expected,
                                           Precision precision, int64_t roundings) {
  const double allowed = tolerance(precision, roundings);
  if (!have_one_shape(actual, expected)) return describe_shapes(actual, expected);
  const double error = relative_error(actual, expected);
  if (error <= allowed) return std::nullopt;
  return std::format("the relative error is {}, and {} allows {:.1e} after {} rounding{}. {}",
                     std::isfinite(error) ? std::format("{:.1e}", error) : "not finite",
                     to_string(precision), allowed, roundings, roundings == 1 ? "" : "s",
                     describe_worst_element(in_fp64(actual), in_fp64(expected)));
}

}  // namespace mezzo::test

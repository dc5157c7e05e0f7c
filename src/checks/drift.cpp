#include "checks/drift.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

namespace mezzo::checks {
namespace {

class ErrorSum {
 public:
  // An undefined tensor is zeros.
  void add(const at::Tensor& actual, const at::Tensor& exact) {
    if (!exact.defined()) return;
    // An infinity that both have, such as a mask's, is meant.
    const at::Tensor wide = exact.to(at::kDouble);
    const at::Tensor difference =
        actual.defined() ? (wide - actual).masked_fill_(actual.eq(exact), 0) : wide;
    error_ = std::hypot(error_, difference.norm().item<double>());
    size_ = std::hypot(size_, wide.nan_to_num(0, 0, 0).norm().item<double>());
  }

  void add(const ErrorSum& other) {
    error_ = std::hypot(error_, other.error_);
    size_ = std::hypot(size_, other.size_);
  }

  std::optional<double> relative() const {
    if (!std::isfinite(error_)) return std::numeric_limits<double>::infinity();
    return size_ > 0 ? std::optional(error_ / size_) : std::nullopt;
  }

 private:
  double error_ = 0;
  double size_ = 0;
};

std::optional<double> output_error(const Values& actual, const Values& exact) {
  // The samples may have missed it.
  if (std::isinf(actual.largest) && !std::isinf(exact.largest)) return actual.largest;
  ErrorSum sum;
  // A pass that failed has more: it was run again to find the fault.
  for (size_t i = 0; i < std::min(actual.samples.size(), exact.samples.size()); ++i) {
    if (actual.samples[i].sizes() != exact.samples[i].sizes()) continue;
    sum.add(actual.samples[i], exact.samples[i]);
  }
  return sum.relative();
}

}  // namespace

Drift drift_of(const Survey& actual, const Survey& exact) {
  Drift drift;
  ErrorSum all_gradients;
  for (const LayerValues& wanted : exact.layers) {
    LayerDrift& layer = drift.layers.emplace_back(LayerDrift{.name = wanted.name});
    const auto found = std::ranges::find(actual.layers, wanted.name, &LayerValues::name);
    if (found == actual.layers.end()) continue;
    layer.output = output_error(found->activations, wanted.activations);
    if (!actual.failure.empty()) continue;

    ErrorSum gradients;
    for (size_t i = 0; i < wanted.weight_gradients.size(); ++i) {
      gradients.add(found->weight_gradients.at(i), wanted.weight_gradients[i]);
    }
    layer.gradient = gradients.relative();
    all_gradients.add(gradients);
  }
  drift.gradient = all_gradients.relative();
  return drift;
}

}  // namespace mezzo::checks

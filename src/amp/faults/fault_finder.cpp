#include "amp/faults/fault_finder.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <format>
#include <span>
#include <utility>

#include "base/fail.h"
#include "core/compute_scope.h"
#include "kernels/lost_rows.h"
#include "mezzo/core/autocast.h"

namespace mezzo::amp {
namespace {

constexpr double kFp16Max = 65504;

// A value that is this large in fp32 may overflow in fp16, through the rounding of earlier layers.
constexpr double kNearFp16Max = 0.99 * kFp16Max;

constexpr std::string_view kNoLayerAtFault =
    "Every layer's output is finite, so the fault lies after the last one";

bool input_is_not_finite(const LayerUse& use) {
  return std::isinf(use.input.value_or(0));
}

// No precision can cure this one.
std::string explain_fp32_fault(const Replay& fp32) {
  std::string place(kNoLayerAtFault);
  const auto fault =
      std::ranges::find_if(fp32.uses, [](const LayerUse& use) { return std::isinf(use.output); });
  if (fault != fp32.uses.end()) {
    place = std::format("The first non-finite value is in the {} of {}",
                        input_is_not_finite(*fault) ? "input" : "output", fault->layer);
    if (fault->input && !input_is_not_finite(*fault)) {
      place += std::format(", whose input reaches {:.1e} and weight {:.1e}", *fault->input,
                           fault->weight);
    }
  }
  return place + ". Check the inputs and the loss function, or try a lower learning rate";
}

// The same call as the last of `uses`, in another pass; null if that pass did not make it.
const LayerUse* counterpart(std::span<const LayerUse> uses, const Replay& other) {
  const auto same = [&](const LayerUse& use) {
    return use.layer == uses.back().layer && use.op == uses.back().op;
  };
  auto calls = std::ranges::count_if(uses, same);
  for (const LayerUse& use : other.uses) {
    if (same(use) && --calls == 0) return &use;
  }
  return nullptr;
}

std::string remedy(Precision precision, bool range_scaling) {
  if (precision == Precision::bf16) return "Compute that part in fp32, or use fp32 throughout";
  return range_scaling ? "Compute that part in fp32, or use bf16" : turn_range_scaling_on();
}

// `use` is the first that is not finite in `precision`, and `exact` the same call in fp32.
std::string explain_layer(const LayerUse& use, const LayerUse* exact, Precision precision,
                          bool range_scaling) {
  if (use.is_plain_fp16 && use.weight > kFp16Max) {
    return std::format("The weight of {} reaches {:.1e}, and fp16 ends at 65504. {}", use.layer,
                       use.weight, remedy(precision, range_scaling));
  }
  const bool in_input = input_is_not_finite(use);
  const std::string value = std::format("{} of {}", in_input ? "input" : "output", use.layer);
  if (exact == nullptr) {
    return std::format("The first non-finite value is in the {}. {}", value,
                       remedy(precision, range_scaling));
  }
  if (stores_fp16(precision) && range_scaling && in_input &&
      exact->input_spread >= kernels::kLosingSpread) {
    return std::format(
        "The rows of the {} differ in size by a factor of {:.1e}, which is more than one fp16 "
        "scale can span. Use bf16, or check the weights for an outlier",
        value, exact->input_spread);
  }
  const double size = in_input ? exact->input.value_or(0) : exact->output;
  if (stores_fp16(precision) && size > kNearFp16Max) {
    return std::format("The {} reaches {:.1e} in fp32, and fp16 ends at 65504. {}", value, size,
                       remedy(precision, range_scaling));
  }
  return std::format(
      "The first non-finite value is in the {}. It reaches only {:.1e} in fp32, so an operation "
      "that leads to it fails in {}. {}",
      value, size, to_string(precision), remedy(precision, range_scaling));
}

std::string explain_narrow_fault(const Replay& own, const Replay& fp32, Precision precision,
                                 bool range_scaling) {
  for (size_t i = 0; i < own.uses.size(); ++i) {
    if (!std::isinf(own.uses[i].output)) continue;
    const LayerUse* exact = counterpart(std::span(own.uses).first(i + 1), fp32);
    // An infinity that fp32 gets past, such as a mask's, is meant.
    if (exact != nullptr && std::isinf(exact->output)) continue;
    return explain_layer(own.uses[i], exact, precision, range_scaling);
  }
  return std::format("{}. {}", kNoLayerAtFault, remedy(precision, range_scaling));
}

}  // namespace

std::string turn_range_scaling_on() {
  return message("Turn range scaling on (@range_scaling=true), or use bf16");
}

std::optional<std::string> explain_parameters(const MasterWeights& masters) {
  for (const auto& [name, value] : masters.parameters()) {
    if (std::isinf(largest_value(value))) {
      return std::format(
          "Parameter '{}' is not finite. Check the weights that were loaded, or try a lower "
          "learning rate",
          name);
    }
  }
  return std::nullopt;
}

void FaultFinder::watch(const MasterWeights& masters, const std::function<Loss()>& forward,
                        const std::optional<RandomState>& start) {
  const RandomState from = start ? *start : RandomState(masters.module());
  own_ = replay(masters, forward, from);
  fp32_ = {};
  if (own_->failed && compute_format(at::empty({0}, at::kFloat)).is_narrow()) {
    const Autocast scope(Precision::fp32);
    fp32_ = replay(masters, forward, from);
  }
}

std::string FaultFinder::explain(const MasterWeights& masters, Precision precision,
                                 bool range_scaling) const {
  if (std::optional<std::string> parameter = explain_parameters(masters)) {
    return *std::move(parameter);
  }
  if (!own_) return "Check the loss function";  // Only the sum of its finite parts overflowed.
  if (own_->error) {
    return std::format("The batch could not be run again to find the layer: {}", *own_->error);
  }
  if (!own_->failed) {
    return "The batch did not fail when it was run again, so no layer can be named. Check that the "
           "forward pass computes the same thing on every call";
  }
  if (precision == Precision::fp32) return explain_fp32_fault(*own_);
  if (fp32_.failed) return "It fails in fp32 too. " + explain_fp32_fault(fp32_);

  std::string text = explain_narrow_fault(*own_, fp32_, precision, range_scaling);
  if (!fp32_.error) return text;
  return std::format("{}. The batch could not be run in fp32: {}", text, *fp32_.error);
}

}  // namespace mezzo::amp

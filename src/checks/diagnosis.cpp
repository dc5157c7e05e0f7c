#include "mezzo/amp/diagnosis.h"

#include <algorithm>
#include <format>
#include <utility>

#include "amp/faults/fault_finder.h"
#include "base/fail.h"
#include "checks/drift.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

// A gradient this far off has lost most of its values or its direction. Rounding alone stays well
// below it, even where it flips ReLUs.
constexpr double kUnsafeGradientError = 0.5;

struct Candidate {
  Precision precision;
  bool range_scaling;
  PrecisionCheck::Mode mode;
};

std::vector<Candidate> candidates_for(const PrecisionCheckOptions& options) {
  std::vector<Candidate> all{
      {Precision::fp32, true, {"fp32", "fp32", message("@precision=fp32")}},
      {Precision::fp16,
       false,
       {"plain_fp16", "plain fp16", message("@precision=fp16 @range_scaling=false")}},
      {Precision::fp16, true, {"fp16", "range-scaled fp16", message("@precision=fp16")}}};
  if (options.tries_bf16 || options.precision == Precision::bf16) {
    all.push_back({Precision::bf16, true, {"bf16", "bf16", message("@precision=bf16")}});
  }
  if (options.precision == Precision::int16) {
    all.push_back({Precision::int16, true, {"int16", "int16", message("@precision=int16")}});
  }
  return all;
}

std::string problem_with(const checks::Survey& survey, const checks::Drift& drift) {
  if (!survey.failure.empty()) return survey.failure;
  // The last comes first on the way back.
  for (size_t i = drift.layers.size(); i-- > 0;) {
    const double error = drift.layers[i].gradient.value_or(0);
    if (error < kUnsafeGradientError) continue;
    return std::format("the gradient of '{}' has a relative error of {:.2g}", drift.layers[i].name,
                       error);
  }
  return "";
}

// `drifts` has one for each mode after fp32.
std::vector<PrecisionCheck::Layer> layer_results(const checks::Survey& exact,
                                                 const std::vector<checks::Drift>& drifts,
                                                 double loss_scale) {
  std::vector<PrecisionCheck::Layer> layers;
  for (size_t i = 0; i < exact.layers.size(); ++i) {
    const checks::LayerValues& values = exact.layers[i];
    PrecisionCheck::Layer layer{values.name, values.activations.largest, values.gradients.largest,
                                checks::underflow_share(values.activations),
                                checks::underflow_share(values.gradients, loss_scale)};
    for (const checks::Drift& drift : drifts) {
      layer.errors.push_back({drift.layers[i].output, drift.layers[i].gradient});
    }
    const bool was_used = !values.activations.samples.empty() ||
                          std::ranges::any_of(values.weight_gradients, &at::Tensor::defined);
    if (was_used) layers.push_back(std::move(layer));
  }
  return layers;
}

ValueRange range_of(const checks::Values& values, double scale) {
  return {values.largest, checks::quantile(values, 0.5), checks::quantile(values, 0.01),
          checks::underflow_share(values, scale)};
}

}  // namespace

PrecisionCheck check_precisions(torch::nn::Module& module, const StepFunction& step,
                                const PrecisionCheckOptions& options) {
  PrecisionCheck result;
  checks::Survey exact;
  std::vector<checks::Drift> drifts;
  for (auto& [precision, range_scaling, mode] : candidates_for(options)) {
    log(LogLevel::info, "trying " + mode.name);
    const checks::Survey survey =
        checks::survey(module, {precision, range_scaling, options.loss_scaler}, step);
    mode.loss = survey.loss;
    mode.loss_scale = survey.loss_scale;
    if (precision == Precision::fp32) {
      exact = survey;
      mode.problem = survey.failure;
    } else {
      drifts.push_back(checks::drift_of(survey, exact));
      mode.gradient_error = drifts.back().gradient;
      mode.problem = problem_with(survey, drifts.back());
    }
    if (precision == options.precision &&
        (precision != Precision::fp16 || range_scaling == options.range_scaling)) {
      result.chosen = result.modes.size();
    }
    result.modes.push_back(std::move(mode));
  }
  result.layers = layer_results(exact, drifts, result.modes.at(1).loss_scale);
  return result;
}

std::vector<LayerRange> layer_ranges(torch::nn::Module& module, const StepFunction& step,
                                     Precision precision, double loss_scale) {
  std::vector<LayerRange> ranges;
  for (const checks::LayerValues& layer : checks::survey(module, {precision}, step).layers) {
    if (layer.activations.samples.empty()) continue;
    LayerRange& range = ranges.emplace_back(layer.name, range_of(layer.activations, 1));
    if (!layer.gradients.samples.empty()) range.gradient = range_of(layer.gradients, loss_scale);
  }
  return ranges;
}

std::string explain_non_finite(torch::nn::Module& module, const std::function<void()>& forward,
                               Precision precision, bool range_scaling) {
  const MasterWeights masters(module);
  const Autocast scope(precision, range_scaling);
  amp::FaultFinder finder;
  finder.watch(masters, [&] {
    forward();
    return Loss{};
  });
  return finder.explain(masters, precision, range_scaling);
}

}  // namespace mezzo

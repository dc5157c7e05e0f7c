#include "train/check.h"

#include <algorithm>
#include <format>
#include <iterator>
#include <numeric>
#include <variant>
#include <vector>

#include "checks/drift.h"
#include "core/log.h"
#include "mezzo/nn/layer_stack.h"
#include "train/data_order.h"
#include "train/layer_ranges.h"
#include "train/machine.h"
#include "train/stepper.h"

namespace mezzo::train {
namespace {

// A gradient this far off has lost most of its values or its direction. Rounding alone stays well
// below it, even where it flips ReLUs.
constexpr double kUnsafeGradientError = 0.5;

struct Candidate {
  Precision precision;
  bool range_scaling;
  CheckResult::Mode mode;
};

std::vector<Candidate> candidates_for(const Stage& stage) {
  std::vector<Candidate> all{
      {Precision::fp32, true, {"fp32", "fp32", "--fp32"}},
      {Precision::fp16, false, {"plain_fp16", "plain fp16", "--fp16 --range_scaling False"}},
      {Precision::fp16, true, {"fp16", "range-scaled fp16", "--fp16"}}};
  if (!stage.gpu || stage.gpu->has_bf16()) {
    all.push_back({Precision::bf16, true, {"bf16", "bf16", "--bf16"}});
  }
  return all;
}

// Of the first epoch.
std::vector<int64_t> heaviest_batch(const tasks::Task& task, const TrainOptions& options) {
  DataOrder order = order_of(task, options, options.batch_size, options.accumulation_steps);
  std::vector<Rows> batches;
  for (int64_t window = 0; window < order.windows_per_epoch(); ++window) {
    std::ranges::copy(order.window(window), std::back_inserter(batches));
  }
  const Rows heaviest = std::ranges::max(batches, {}, [&](Rows rows) {
    return std::accumulate(rows.begin(), rows.end(), int64_t{0},
                           [&](int64_t tokens, int64_t row) { return tokens + task.length(row); });
  });
  return {heaviest.begin(), heaviest.end()};
}

OptimizerChoice at_rest(OptimizerChoice choice) {
  const auto stop = [](auto& optimizer) {
    if constexpr (requires { optimizer.lr; }) optimizer.lr = 0;
  };
  std::visit(stop, choice);
  return choice;
}

// Takes as much memory as training would. The second step has the optimizer's state beside it.
void rehearse_heaviest_steps(tasks::Task& task, const Stage& stage, const TrainOptions& options) {
  const std::vector<int64_t> rows = heaviest_batch(task, options);
  // A low scale and range scaling take the same memory, and let the steps be applied.
  MixedPrecision amp(task.model(), {.precision = stage.precision,
                                    .optimizer = at_rest(options.optimizer),
                                    .loss_scaler = {.initial_scale = 1}});
  const tasks::Training training{amp, stage.precision, true, options.seed, 0, stage.processes};
  task.backward(rows, training);
  amp.step();
  task.backward(rows, training);
  if (options.accumulation_steps > 1) task.backward(rows, training);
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
std::vector<CheckResult::Layer> layer_results(const checks::Survey& exact,
                                              const std::vector<checks::Drift>& drifts,
                                              double loss_scale) {
  std::vector<CheckResult::Layer> layers;
  for (size_t i = 0; i < exact.layers.size(); ++i) {
    const checks::LayerValues& values = exact.layers[i];
    CheckResult::Layer layer{values.name, values.activations.largest, values.gradients.largest,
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

}  // namespace

CheckResult check(tasks::Task& task, const Stage& stage, const TrainOptions& options,
                  int64_t batches) {
  CheckResult result;
  task.model().train();
  // First, while the peak is still that of training.
  set_gradient_checkpointing(task.model(), options.gradient_checkpointing);
  rehearse_heaviest_steps(task, stage, options);
  result.peak_memory_bytes = peak_memory_bytes();
  if (stage.gpu) result.peak_gpu_memory_bytes = ops::accelerator()->peak_memory(stage.gpu->device);

  DataOrder order = order_of(task, options, options.batch_size, batches);
  const std::vector<Rows> window = order.window(0);
  for (const Rows rows : window) result.records += std::ssize(rows);

  checks::Survey exact;
  std::vector<checks::Drift> drifts;
  for (auto& [precision, range_scaling, mode] : candidates_for(stage)) {
    log(LogLevel::info, "trying " + mode.name);
    const checks::Survey survey = survey_task(
        task, window, {precision, range_scaling, loss_scaler_options(options)}, options.seed);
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
    if (precision == stage.precision &&
        (precision != Precision::fp16 || range_scaling == stage.options.range_scaling)) {
      result.chosen = result.modes.size();
    }
    result.modes.push_back(std::move(mode));
  }
  result.layers = layer_results(exact, drifts, result.modes.at(1).loss_scale);
  return result;
}

}  // namespace mezzo::train

#include "train/layer_ranges.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include <nlohmann/json.hpp>

#include "train/data_order.h"

namespace mezzo::train {
namespace {

constexpr int64_t kSurveyedRecords = 8;

// JSON writes an infinity as null.
nlohmann::json range_of(const checks::Values& values, double scale) {
  return {{"largest", values.largest},
          {"median", checks::quantile(values, 0.5)},
          {"low", checks::quantile(values, 0.01)},
          {"underflow", checks::underflow_share(values, scale)}};
}

}  // namespace

checks::Survey survey_task(tasks::Task& task, std::span<const tasks::Rows> batches,
                           const checks::SurveyOptions& options, uint64_t seed) {
  const Processes alone;
  task.model().train();
  return checks::survey(task.model(), options, [&](MixedPrecision& amp) {
    for (const Rows rows : batches) {
      task.backward(rows, {amp, options.precision, options.range_scaling, seed, 0, alone});
    }
  });
}

nlohmann::json layer_ranges(tasks::Task& task, const Stage& stage, const TrainOptions& options,
                            const MixedPrecision& amp) {
  DataOrder order(task.size(tasks::Split::train), std::min(options.batch_size, kSurveyedRecords), 1,
                  options.seed);
  const checks::Survey survey = survey_task(task, order.window(0), {stage.precision}, options.seed);
  nlohmann::json layers = nlohmann::json::array();
  for (const checks::LayerValues& layer : survey.layers) {
    if (layer.activations.samples.empty()) continue;
    const bool has_gradient = !layer.gradients.samples.empty();
    layers.push_back({{"name", layer.name},
                      {"activation", range_of(layer.activations, 1)},
                      {"gradient", has_gradient ? range_of(layer.gradients, amp.loss_scale())
                                                : nlohmann::json()}});
  }
  return {{"step", amp.applied_steps()}, {"loss_scale", amp.loss_scale()}, {"layers", layers}};
}

}  // namespace mezzo::train

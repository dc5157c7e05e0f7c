#include "train/output/layer_ranges.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include <nlohmann/json.hpp>

#include "train/loop/data_order.h"

namespace mezzo::train {
namespace {

constexpr int64_t kSurveyedRecords = 8;

// JSON writes an infinity as null.
nlohmann::json as_json(const ValueRange& range) {
  return {{"largest", range.largest},
          {"median", range.median},
          {"low", range.low},
          {"underflow", range.underflow}};
}

}  // namespace

StepFunction step_on(Task& task, std::span<const Rows> batches, uint64_t seed) {
  task.model().train();
  return [&task, batches, seed](MixedPrecision& amp) {
    const Processes alone;
    for (const Rows rows : batches) task.backward(rows, {amp, seed, 0, alone});
  };
}

nlohmann::json survey_layers(Task& task, Precision precision, const TrainerOptions& options,
                             const MixedPrecision& amp) {
  DataOrder order(task.size(Split::train),
                  std::min(options.per_device_train_batch_size, kSurveyedRecords), 1, options.seed);
  const std::vector<Rows> window = order.window(0);
  nlohmann::json layers = nlohmann::json::array();
  for (const auto& [name, activation, gradient] : layer_ranges(
           task.model(), step_on(task, window, options.seed), precision, amp.loss_scale())) {
    layers.push_back({{"name", name},
                      {"activation", as_json(activation)},
                      {"gradient", gradient ? as_json(*gradient) : nlohmann::json()}});
  }
  return {{"step", amp.applied_steps()}, {"loss_scale", amp.loss_scale()}, {"layers", layers}};
}

}  // namespace mezzo::train

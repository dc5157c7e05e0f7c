#include "train/check.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <vector>

#include "mezzo/nn/layer_stack.h"
#include "train/loop/data_order.h"
#include "train/loop/stepper.h"
#include "train/output/layer_ranges.h"
#include "train/runtime/machine.h"

namespace mezzo::train {
namespace {

// Of the first epoch.
std::vector<int64_t> heaviest_batch(const Task& task, const TrainerOptions& options) {
  DataOrder order = order_of(task, options, options.per_device_train_batch_size,
                             options.gradient_accumulation_steps);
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

// A rule's state, with no change to any weight.
struct AtRest {
  static constexpr std::string_view kName = "at_rest";

  std::vector<Moment> moments(Shape shape) const {
    return rule ? rule->moments(shape) : std::vector<Moment>();
  }
  static void update(const OptimizerStep& /*step*/) {}

  std::shared_ptr<const OptimizerChoice::AnyRule> rule;
  double lr = 0;
  double weight_decay = 0;
};

// Takes as much memory as training would. The second step has the optimizer's state beside it.
void rehearse_heaviest_steps(Task& task, const Runtime& runtime, const TrainerOptions& options) {
  const std::vector<int64_t> rows = heaviest_batch(task, options);
  // A forward pass may change them, as a batch norm does.
  std::vector<std::pair<at::Tensor, at::Tensor>> buffers;
  for (const at::Tensor& buffer : task.model().buffers())
    buffers.emplace_back(buffer, buffer.clone());
  // A low scale and range scaling take the same memory, and let the steps be applied.
  MixedPrecision amp(task.model(), {.precision = runtime.precision,
                                    .optimizer = AtRest{options.optimizer.rule()},
                                    .loss_scaler = {.initial_scale = 1}});
  const Processes alone;
  const TrainingContext training{amp, options.seed, 0, alone};
  task.backward(rows, training);
  amp.step();
  task.backward(rows, training);
  if (options.gradient_accumulation_steps > 1) task.backward(rows, training);
  for (const auto& [buffer, before] : buffers) buffer.detach().copy_(before);
}

}  // namespace

PrecisionCheck check(Task& task, const Runtime& runtime, const TrainerOptions& options,
                     int64_t batches) {
  task.model().train();
  if (options.gradient_checkpointing) set_gradient_checkpointing(task.model());
  // First, while the peak is still that of training.
  rehearse_heaviest_steps(task, runtime, options);
  const int64_t peak = peak_memory_bytes();
  const auto gpu_peak = runtime.gpu ? std::optional(peak_memory(*runtime.gpu)) : std::nullopt;

  DataOrder order = order_of(task, options, options.per_device_train_batch_size, batches);
  const std::vector<Rows> window = order.window(0);
  PrecisionCheck result =
      check_precisions(task.model(), step_on(task, window, options.seed),
                       {runtime.precision, options.range_scaling, loss_scaler_options(options),
                        !runtime.gpu || runtime.gpu->has_bf16()});
  result.records = std::accumulate(window.begin(), window.end(), int64_t{0},
                                   [](int64_t sum, Rows rows) { return sum + std::ssize(rows); });
  result.peak_memory_bytes = peak;
  result.peak_gpu_memory_bytes = gpu_peak;
  return result;
}

}  // namespace mezzo::train

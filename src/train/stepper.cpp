#include "train/stepper.h"

#include <ATen/Context.h>

#include <chrono>
#include <vector>

#include "mezzo/nn/layer_stack.h"
#include "train/interrupt.h"

namespace mezzo::train {
namespace {

const char* name_of(SkipReason reason) {
  switch (reason) {
    case SkipReason::overflow:
      return "overflow";
    case SkipReason::non_finite_loss:
      return "non_finite_loss";
    case SkipReason::no_labels:
      return "no_labels";
    case SkipReason::none:
      break;
  }
  return "";
}

}  // namespace

LossScalerOptions loss_scaler_options(const TrainOptions& options) {
  if (!options.static_loss_scale) return {};
  return {.initial_scale = *options.static_loss_scale, .dynamic = false};
}

DataOrder order_of(const tasks::Task& task, const TrainOptions& options, int64_t batch_size,
                   int64_t batches) {
  DataOrder::Length length;
  if (options.group_by_length) length = [&task](int64_t row) { return task.length(row); };
  return {task.size(tasks::Split::train), batch_size, batches,
          options.data_seed.value_or(options.seed), length};
}

Stepper::Stepper(tasks::Task& task, const Stage& stage, const TrainOptions& options)
    : task_(task),
      stage_(stage),
      seed_(options.seed),
      order_(order_of(task, options, options.batch_size * stage.processes.size(),
                      options.accumulation_steps)),
      plan_(make_plan(options, order_.windows_per_epoch())),
      amp_(task.model(), {.precision = stage.precision,
                          .optimizer = options.optimizer,
                          .max_grad_norm = options.max_grad_norm,
                          .schedule = plan_.schedule,
                          .loss_scaler = loss_scaler_options(options),
                          .range_scaling = stage.options.range_scaling,
                          .communicator = stage.processes.communicator()}) {
  task.model().train();
  if (options.gradient_checkpointing) set_gradient_checkpointing(task.model());
}

Moment Stepper::moment() const {
  return {.step = amp_.applied_steps(),
          .epoch = static_cast<double>(steps_taken()) / static_cast<double>(steps_per_epoch()),
          .ends_epoch = steps_taken() % steps_per_epoch() == 0};
}

bool Stepper::is_done() const {
  return plan_.steps_done(amp_.applied_steps(), amp_.skipped_steps()) >= plan_.steps();
}

Step Stepper::step() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  // So a checkpoint needs no generator's state, whatever the devices and processes.
  at::manual_seed(tasks::random_for_row(~seed_, steps_taken(), stage_.processes.rank())());
  auto tokens = static_cast<double>(add_gradients(steps_taken()));
  const StepResult result = amp_.step();
  stage_.processes.add_up(tokens);
  return {.loss = result.loss,
          .grad_norm = result.grad_norm,
          .learning_rate = result.learning_rate,
          .loss_scale = result.loss_scale,
          .tokens = static_cast<int64_t>(tokens),
          .seconds = std::chrono::duration<double>(Clock::now() - start).count(),
          .skipped = name_of(result.skip_reason),
          .overflow_in = result.overflow_in};
}

int64_t Stepper::add_gradients(int64_t window) {
  const Processes& processes = stage_.processes;
  tasks::Training training{amp_,  stage_.precision,           stage_.options.range_scaling,
                           seed_, window / steps_per_epoch(), processes};
  const std::vector<Rows> batches = order_.window(window);
  int64_t tokens = 0;
  for (const Rows& rows : batches) {
    if (processes.alone()) InterruptGuard::throw_if_pending();
    const auto [begin, size] = processes.share_of(std::ssize(rows));
    const Rows own = task_.divides_batches_itself() ? rows : rows.subspan(begin, size);
    training.micro_batch.last = &rows == &batches.back();
    if (own.empty()) {
      amp_.backward([] { return Loss{.count = 0}; });
    } else {
      tokens += task_.backward(own, training);
    }
  }
  return tokens;
}

}  // namespace mezzo::train

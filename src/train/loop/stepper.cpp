#include "train/loop/stepper.h"

#include <ATen/Context.h>

#include <chrono>
#include <vector>

#include "base/fail.h"
#include "mezzo/nn/layer_stack.h"
#include "train/loop/interrupt.h"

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

LossScalerOptions loss_scaler_options(const TrainerOptions& options) {
  if (!options.loss_scale) return {};
  return {.initial_scale = *options.loss_scale, .dynamic = false};
}

DataOrder order_of(const Task& task, const TrainerOptions& options, int64_t batch_size,
                   int64_t batches) {
  if (task.size(Split::train) <= 0) fail("there are no records to train on. Pass a @train_file");
  if (options.group_by_length && task.length(0) <= 0) {
    fail("@group_by_length needs a task that overrides Task::length");
  }
  DataOrder::Length length;
  if (options.group_by_length) length = [&task](int64_t row) { return task.length(row); };
  return {task.size(Split::train), batch_size, batches, options.data_seed.value_or(options.seed),
          length};
}

Stepper::Stepper(Task& task, const Runtime& runtime, const TrainerOptions& options)
    : task_(task),
      runtime_(runtime),
      seed_(options.seed),
      order_(order_of(task, options, options.per_device_train_batch_size * runtime.processes.size(),
                      options.gradient_accumulation_steps)),
      plan_(make_plan(options, order_.windows_per_epoch())),
      amp_(task.model(), {.precision = runtime.precision,
                          .optimizer = options.optimizer,
                          .max_grad_norm = options.max_grad_norm,
                          .schedule = plan_.schedule,
                          .loss_scaler = loss_scaler_options(options),
                          .range_scaling = options.range_scaling,
                          .communicator = runtime.processes.communicator()}) {
  task.model().train();
  if (options.gradient_checkpointing) set_gradient_checkpointing(task.model());
}

Position Stepper::position() const {
  return {.step = amp_.applied_steps(),
          .epoch = static_cast<double>(steps_taken()) / static_cast<double>(steps_per_epoch()),
          .ends_epoch = steps_taken() % steps_per_epoch() == 0};
}

bool Stepper::is_done() const {
  return plan_.steps_done(amp_.applied_steps(), amp_.skipped_steps()) >= plan_.steps();
}

TakenStep Stepper::step() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  // So a checkpoint needs no generator's state, whatever the devices and processes.
  at::manual_seed(random_for_row(~seed_, steps_taken(), runtime_.processes.rank())());
  auto tokens = static_cast<double>(add_gradients(steps_taken()));
  const StepResult result = amp_.step();
  runtime_.processes.add_up(tokens);
  const Step record{.loss = result.loss,
                    .grad_norm = result.grad_norm,
                    .learning_rate = result.learning_rate,
                    .loss_scale = result.loss_scale,
                    .tokens = static_cast<int64_t>(tokens),
                    .seconds = std::chrono::duration<double>(Clock::now() - start).count(),
                    .skipped = name_of(result.skip_reason),
                    .overflow_in = result.overflow_in};
  return {result, record};
}

int64_t Stepper::add_gradients(int64_t window) {
  const Processes& processes = runtime_.processes;
  TrainingContext training{amp_, seed_, window / steps_per_epoch(), processes};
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

#include "mezzo/train/trainer_options.h"

#include <limits>
#include <string_view>

#include "base/fail.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

// The limit keeps products of two numbers within 64 bits.
template <class Number>
void check_between(std::string_view name, Number value, double low, double high = 1e9) {
  const auto real = static_cast<double>(value);
  if (real >= low && real <= high) return;
  fail("{} needs a number from {:g} to {:g}, not {}", option_name(name), low, high, value);
}

void check_numbers(const TrainerOptions& o) {
  constexpr double kTiny = std::numeric_limits<double>::min();
  check_between("loss_scale", o.loss_scale.value_or(1), 1e-38, 1e38);
  check_between("max_grad_norm", o.max_grad_norm, 0, 1e38);
  check_between("warmup_steps", o.warmup_steps, 0);
  check_between("warmup_ratio", o.warmup_ratio.value_or(0), 0, 1);
  check_between("num_train_epochs", o.num_train_epochs, kTiny);
  check_between("max_steps", o.max_steps, -1);
  check_between("per_device_train_batch_size", o.per_device_train_batch_size, 1);
  check_between("per_device_eval_batch_size", o.per_device_eval_batch_size, 1);
  check_between("gradient_accumulation_steps", o.gradient_accumulation_steps, 1);
  check_between("logging_steps", o.logging_steps, kTiny);
  check_between("eval_steps", o.eval_steps, 0);
  check_between("save_steps", o.save_steps, 0);
  check_between("save_total_limit", o.save_total_limit, 0);
  check_between("early_stopping_patience", o.early_stopping_patience.value_or(1), 1);
  check_between("threads", o.threads.value_or(1), 1, 4096);
  check_between("ddp_timeout", o.ddp_timeout, 1);
}

}  // namespace

bool TrainerOptions::follows_a_metric() const {
  return eval_strategy != Strategy::no &&
         (load_best_model_at_end || !metric_for_best_model.empty() ||
          early_stopping_patience.has_value() || save_strategy == Strategy::best ||
          lr_scheduler_type == Decay::reduce_lr_on_plateau);
}

void TrainerOptions::validate() const {
  check_numbers(*this);
  if (eval_strategy == Strategy::best || logging_strategy == Strategy::best) {
    fail("only @save_strategy can be best");
  }
  const auto require_evaluations = [&](bool asked, const std::string& option) {
    if (!asked || eval_strategy != Strategy::no) return;
    fail("{} needs evaluations. Pass @eval_strategy=steps or epoch", option);
  };
  require_evaluations(load_best_model_at_end, message("@load_best_model_at_end"));
  require_evaluations(early_stopping_patience.has_value(), message("@early_stopping_patience"));
  require_evaluations(save_strategy == Strategy::best, message("@save_strategy=best"));
  require_evaluations(lr_scheduler_type == Decay::reduce_lr_on_plateau,
                      message("@lr_scheduler_type=reduce_lr_on_plateau"));
  if (load_best_model_at_end && save_strategy == Strategy::no) {
    fail("@load_best_model_at_end needs checkpoints. Pass @save_strategy=steps, epoch or best");
  }
}

}  // namespace mezzo

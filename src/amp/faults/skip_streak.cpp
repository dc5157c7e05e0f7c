#include "amp/faults/skip_streak.h"

#include <format>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace mezzo::amp {
namespace {

constexpr int64_t kMaxNonFiniteLosses = 8;
constexpr int64_t kMaxSkippedSteps = 64;

}  // namespace

void SkipStreak::add(const StepResult& skipped) {
  ++steps_;
  if (skipped.skip_reason == SkipReason::non_finite_loss) ++non_finite_losses_;
  if (skipped.skip_reason == SkipReason::overflow) {
    non_finite_losses_ = 0;
    overflow_in_ = skipped.overflow_in;
    finder_ = {};
  }
}

void SkipStreak::check_length(const Run& run) const {
  if (non_finite_losses_ >= kMaxNonFiniteLosses) {
    give_up(std::format("{} steps in a row failed", non_finite_losses_), run);
  }
  if (steps_ >= kMaxSkippedSteps) {
    give_up(std::format("{} steps in a row were skipped", steps_), run);
  }
}

// The scaler's own error cannot know that there is a better remedy.
void SkipStreak::check_overflow(const Run& run) const {
  const MixedPrecisionOptions& options = run.options;
  const bool is_plain_fp16 = options.precision == Precision::fp16 && !options.range_scaling;
  if (is_plain_fp16 && options.loss_scaler.dynamic &&
      run.loss_scale <= options.loss_scaler.min_scale) {
    throw NumericalError(std::format(
        "the gradient of '{}' is not finite even at the lowest loss scale, {:g}, while the loss "
        "is finite. In plain fp16 a value that is saved for the backward pass can overflow. {}",
        overflow_in_, run.loss_scale, turn_range_scaling_on()));
  }
}

// One bad batch at the very end is no reason to lose a run.
void SkipStreak::check_at_end(const Run& run) const {
  if (non_finite_losses_ > 1) {
    give_up(std::format("the last {} steps failed", non_finite_losses_), run);
  }
}

void SkipStreak::give_up(const std::string& what, const Run& run) const {
  throw NumericalError(std::format("{}: {}", what, cause(run)));
}

bool SkipStreak::may_need_replay(int64_t applied_steps) const {
  return !finder_.has_watched() &&
         (applied_steps == 0 || non_finite_losses_ > 0 || steps_ + 1 >= kMaxSkippedSteps);
}

void SkipStreak::save(NamedTensors& state) const {
  state.insert({{"streak/skipped_steps", count_tensor(steps_)},
                {"streak/non_finite_losses", count_tensor(non_finite_losses_)}});
}

void SkipStreak::load(StateReader& state) {
  steps_ = state.take_count("streak/skipped_steps");
  non_finite_losses_ = state.take_count("streak/non_finite_losses");
}

std::string SkipStreak::cause(const Run& run) const {
  if (non_finite_losses_ > 0) {
    return "the loss is not finite, which no loss scale can cure. " + explain_losses(run);
  }
  if (overflow_in_.empty()) {
    return "no batch had a label. Check that the labels are not all ignored or truncated away";
  }
  std::string_view remedy =
      "Look after that layer for an operation with no finite derivative, or try a lower "
      "learning rate";
  if (stores_fp16(run.options.precision)) {
    remedy = run.options.loss_scaler.dynamic ? "Try more steps, a lower initial loss scale, or bf16"
                                             : "Try a dynamic loss scale, or a lower static one";
  }
  return std::format("the gradient of '{}' is not finite, and the loss scale is {:g}. {}",
                     overflow_in_, run.loss_scale, remedy);
}

// Only a process whose own batch failed can tell where.
std::string SkipStreak::explain_losses(const Run& run) const {
  std::string own = finder_.explain(run.masters, run.options.precision, run.options.range_scaling);
  if (run.processes.alone()) return own;
  std::vector<std::string> found;
  if (finder_.has_found_fault()) {
    found.push_back(std::format("On rank {}: {}", run.processes.rank(), own));
  }
  found = run.processes.gather(std::move(found));
  return found.empty() ? own : found.front();
}

}  // namespace mezzo::amp

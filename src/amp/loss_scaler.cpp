#include "mezzo/amp/loss_scaler.h"

#include <algorithm>
#include <format>

#include "amp/option_checks.h"
#include "mezzo/core/errors.h"

namespace mezzo {

LossScaler::LossScaler(const LossScalerOptions& options)
    : options_(options), state_{.scale = options.initial_scale} {
  using amp::check_option;
  amp::check_positive_float("the loss scale", state_.scale);
  if (!options.dynamic) return;
  amp::check_positive_float("min_scale", options.min_scale);
  amp::check_positive_float("max_scale", options.max_scale);
  check_option(state_.scale >= options.min_scale && state_.scale <= options.max_scale,
               "initial_scale", state_.scale, "between min_scale and max_scale");
  check_option(options.growth_interval > 0, "growth_interval", options.growth_interval, "positive");
  check_option(options.growth_factor >= 1, "growth_factor", options.growth_factor, "1 or more");
  check_option(options.backoff_factor > 0 && options.backoff_factor < 1, "backoff_factor",
               options.backoff_factor, "above 0 and below 1");
  check_option(options.hysteresis > 0, "hysteresis", options.hysteresis, "positive");
}

void LossScaler::record_clean_step() {
  if (!options_.dynamic || ++state_.clean_steps < options_.growth_interval) return;
  state_.scale = std::min(state_.scale * options_.growth_factor, options_.max_scale);
  state_.clean_steps = 0;
  state_.overflows = 0;
}

void LossScaler::record_overflow(std::string_view parameter) {
  if (!options_.dynamic) return;
  if (state_.scale <= options_.min_scale) {
    throw NumericalError(std::format(
        "the gradient of '{}' is not finite even at the lowest loss scale, {:g}. Look after that "
        "layer for an operation with no finite derivative, such as a root or logarithm of zero, "
        "or try bf16 or a lower learning rate",
        parameter, state_.scale));
  }
  state_.clean_steps = 0;
  if (++state_.overflows >= options_.hysteresis) {
    state_.scale = std::max(state_.scale * options_.backoff_factor, options_.min_scale);
  }
}

void LossScaler::load_state(const State& state) {
  if (!options_.dynamic) return;
  amp::check_option(state.scale >= options_.min_scale && state.scale <= options_.max_scale,
                    "the saved loss scale", state.scale, "between min_scale and max_scale");
  const int64_t least = std::min(state.clean_steps, state.overflows);
  amp::check_option(least >= 0, "a saved count of the loss scaler", least, "0 or more");
  state_ = state;
}

}  // namespace mezzo

#include "mezzo/amp/loss_scaler.h"

#include <algorithm>
#include <format>

#include "amp/option_checks.h"
#include "mezzo/core/errors.h"

namespace mezzo {

LossScaler::LossScaler(const LossScalerOptions& options)
    : options_(options), scale_(options.initial_scale) {
  using amp::check_option;
  amp::check_positive_float("the loss scale", scale_);
  if (!options.dynamic) return;
  amp::check_positive_float("min_scale", options.min_scale);
  amp::check_positive_float("max_scale", options.max_scale);
  check_option(scale_ >= options.min_scale && scale_ <= options.max_scale, "initial_scale", scale_,
               "between min_scale and max_scale");
  check_option(options.growth_interval > 0, "growth_interval", options.growth_interval, "positive");
  check_option(options.growth_factor >= 1, "growth_factor", options.growth_factor, "1 or more");
  check_option(options.backoff_factor > 0 && options.backoff_factor < 1, "backoff_factor",
               options.backoff_factor, "above 0 and below 1");
  check_option(options.hysteresis > 0, "hysteresis", options.hysteresis, "positive");
}

void LossScaler::record_clean_step() {
  if (!options_.dynamic || ++clean_steps_ < options_.growth_interval) return;
  scale_ = std::min(scale_ * options_.growth_factor, options_.max_scale);
  clean_steps_ = 0;
  overflows_ = 0;
}

void LossScaler::record_overflow(std::string_view parameter) {
  if (!options_.dynamic) return;
  if (scale_ <= options_.min_scale) {
    throw NumericalError(std::format(
        "the gradient of '{}' is not finite even at the lowest loss scale, {:g}. Look after that "
        "layer for an operation with no finite derivative, such as a root or logarithm of zero, "
        "or try bf16 or a lower learning rate",
        parameter, scale_));
  }
  clean_steps_ = 0;
  if (++overflows_ >= options_.hysteresis) {
    scale_ = std::max(scale_ * options_.backoff_factor, options_.min_scale);
  }
}

}  // namespace mezzo

#include "mezzo/amp/schedule.h"

#include <cmath>
#include <numbers>

#include "amp/option_checks.h"

namespace mezzo {

double learning_rate_factor(const Schedule& schedule, int64_t applied_steps) {
  const auto [decay, warmup, total] = schedule;
  amp::check_option(applied_steps >= 0, "applied_steps", applied_steps, "0 or more");
  amp::check_option(warmup >= 0, "warmup_steps", warmup, "0 or more");
  amp::check_option(decay == Decay::constant || total > 0, "total_steps", total,
                    "positive for a linear or cosine schedule");

  if (applied_steps < warmup) {
    return static_cast<double>(applied_steps) / static_cast<double>(warmup);
  }
  if (decay == Decay::constant) return 1;
  if (applied_steps >= total) return 0;
  const double progress =
      static_cast<double>(applied_steps - warmup) / static_cast<double>(total - warmup);
  return decay == Decay::linear ? 1 - progress : (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace mezzo

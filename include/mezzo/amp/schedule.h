#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// What the learning rate does after its warm-up, by Transformers' names.
enum class Decay : std::uint8_t {
  constant,
  linear,
  cosine,
  cosine_with_restarts,
  cosine_with_min_lr,
  cosine_warmup_with_min_lr,
  polynomial,
  inverse_sqrt,
  warmup_stable_decay,
  reduce_lr_on_plateau
};

std::string_view to_string(Decay decay);

/// Throws InputError, with the choices, for any other name.
Decay decay_named(std::string_view name);

/// Transformers' `lr_scheduler_kwargs`, such as `{{"min_lr", 1e-6}}`.
using ScheduleArguments = std::map<std::string, std::variant<double, std::string>>;

/// Transformers' learning-rate schedules. Only applied steps count.
struct Schedule {
  Decay decay = Decay::constant;
  int64_t warmup_steps = 0;  ///< The rate rises linearly from zero over these.
  int64_t total_steps = 0;   ///< Warm-up included. Needed by those that end.
  ScheduleArguments arguments{};
};

/// What the learning rate is multiplied by once `applied_steps` steps are done. As in Transformers,
/// the first step of a warm-up has factor 0. After `total_steps` the rate stays where it has got
/// to. Arguments that are rates count as shares of `peak_rate`, and `plateaus` are for
/// `reduce_lr_on_plateau`. Throws InputError if a count is negative, `total_steps` is missing, or
/// an argument is missing, unknown or out of range.
double learning_rate_factor(const Schedule& schedule, int64_t applied_steps, double peak_rate = 1,
                            int64_t plateaus = 0);

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <cstdint>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// What the learning rate does after its warm-up: stay, or fall to zero.
enum class Decay : std::uint8_t { constant, linear, cosine };

/// Transformers' learning-rate schedules. Only applied steps count.
struct Schedule {
  Decay decay = Decay::constant;
  int64_t warmup_steps = 0;  ///< The rate rises linearly from zero over these.
  int64_t total_steps = 0;   ///< Warm-up included. Needed unless `decay` is constant.
};

/// What the learning rate is multiplied by once `applied_steps` steps are done. As in Transformers,
/// the first step of a warm-up has factor 0. A decayed rate stays at 0 after `total_steps`.
/// Throws InputError if a count is negative or `total_steps` is missing.
double learning_rate_factor(const Schedule& schedule, int64_t applied_steps);

}  // namespace MEZZO_PUBLIC mezzo

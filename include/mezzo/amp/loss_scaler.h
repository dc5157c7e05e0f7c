#pragma once

#include <cstdint>
#include <string_view>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

struct LossScalerOptions {
  double initial_scale = 0x1p16;
  /// If false the scale stays at `initial_scale`, and the fields below are not used.
  bool dynamic = true;
  int64_t growth_interval = 2000;  ///< Clean steps in a row after which the scale grows.
  double growth_factor = 2;
  double backoff_factor = 0.5;
  /// Overflows that it takes to lower the scale. A clean `growth_interval` starts the count anew.
  int64_t hysteresis = 1;
  double min_scale = 0x1p-16;
  double max_scale = 0x1p24;
};

/// Keeps the loss scale as high as the gradients allow. Tell it nothing of a step whose loss was
/// not finite: no scale can cure that.
class LossScaler {
 public:
  /// All that changes during a run.
  struct State {
    double scale = 1;
    int64_t clean_steps = 0;  ///< Since the last overflow or growth.
    int64_t overflows = 0;    ///< Towards `hysteresis`.
  };

  /// Throws InputError, naming the option, if one is out of range.
  explicit LossScaler(const LossScalerOptions& options = {});

  /// What to multiply the loss by before backward.
  double scale() const { return state_.scale; }

  void record_clean_step();

  /// Throws NumericalError, naming `parameter`, if a dynamic scale is already at `min_scale`.
  void record_overflow(std::string_view parameter);

  const State& state() const { return state_; }

  /// Goes on from `state`; a static scale stays as it is. Throws InputError if a count is negative
  /// or the scale lies outside the options' limits.
  void load_state(const State& state);

 private:
  LossScalerOptions options_;
  State state_;
};

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <cstdint>
#include <string_view>

namespace mezzo {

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
  /// Throws InputError, naming the option, if one is out of range.
  explicit LossScaler(const LossScalerOptions& options = {});

  /// What to multiply the loss by before backward.
  double scale() const { return scale_; }

  void record_clean_step();

  /// Throws NumericalError, naming `parameter`, if a dynamic scale is already at `min_scale`.
  void record_overflow(std::string_view parameter);

 private:
  LossScalerOptions options_;
  double scale_;
  int64_t clean_steps_ = 0;
  int64_t overflows_ = 0;
};

}  // namespace mezzo

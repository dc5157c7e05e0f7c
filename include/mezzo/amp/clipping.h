#pragma once

#include <optional>
#include <string>

#include "mezzo/amp/master_weights.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

struct GradientCheck {
  /// The L2 norm of all gradients, unscaled and before clipping. Empty after an overflow.
  std::optional<double> norm;
  /// A parameter whose unscaled gradient is not finite in fp32, or empty. Of several, the last in
  /// the module's order: backward usually reaches it first.
  std::string overflow_in;
};

/// Divides the gradients by `loss_scale` and, unless `max_norm` is 0, shrinks them to that norm at
/// most. After an overflow their values are left alone. Sparse gradients become dense.
/// Throws InputError if an argument is out of range or a gradient is not fp32.
[[nodiscard]] GradientCheck clip_grad_norm(const MasterWeights& masters, double max_norm,
                                           double loss_scale = 1);

}  // namespace MEZZO_PUBLIC mezzo

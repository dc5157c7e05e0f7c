#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "mezzo/amp/optimizer.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// A weight that has a gradient. Change `weight` and `moments` in place.
struct WeightUpdate {
  at::Tensor weight;                ///< fp32.
  at::Tensor gradient;              ///< Dense, and like the weight. See `gradient_factor`.
  std::vector<at::Tensor> moments;  ///< As the rule listed them, on the weight's device.
  double weight_decay = 0;          ///< 0 for a bias or a norm's weight.
  int64_t step = 1;  ///< From 1, and this weight's own, since a step may not reach them all.
};

/// What an `UpdateRule` gets, with gradients off.
struct OptimizerStep {
  std::vector<WeightUpdate> weights;  ///< At least one.
  /// Unscales and clips. The gradients are not multiplied by it yet, which would take a pass.
  double gradient_factor = 1;
  double learning_rate = 0;  ///< After the schedule.
};

}  // namespace MEZZO_PUBLIC mezzo

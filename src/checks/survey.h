#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "checks/values.h"
#include "mezzo/amp/mixed_precision.h"

namespace mezzo::checks {

struct LayerValues {
  std::string name;
  Values activations;  // Sampled from its outputs. The largest may be an input.
  Values gradients;    // Of the mean loss, with respect to its outputs.
  // One for each of its parameters, undefined if it got none. Unscaled.
  std::vector<at::Tensor> weight_gradients;
};

// What a module's layers held during one step.
struct Survey {
  std::vector<LayerValues> layers;  // In the order that they first ran; then any that did not.
  std::optional<double> loss;
  double loss_scale = 1;
  std::string failure;  // If the step cannot be applied, why: a NumericalError's message.
};

struct SurveyOptions {
  Precision precision;
  bool range_scaling = true;
  LossScalerOptions loss_scaler = {};
};

// Runs a step's micro-batches, as `backward` gives them, and updates nothing. After an overflow it
// tries again, as long as the loss scale falls. The module's buffers and LibTorch's generators are
// left as they were, so that every survey sees the same dropout. Gradients are dropped.
Survey survey(torch::nn::Module& module, const SurveyOptions& options,
              const std::function<void(MixedPrecision&)>& backward);

}  // namespace mezzo::checks

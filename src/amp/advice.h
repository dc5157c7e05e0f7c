#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include "mezzo/amp/master_weights.h"

// Warnings about set-ups that run, but probably not as the user meant.
namespace mezzo::amp {

// For fp16: warns of the first stock matrix layer on the CPU.
void warn_of_slow_layers(const torch::nn::Module& module);

// Warns, and returns true, if `loss` sends a gradient to a tensor that is not a master. Assigning
// to a layer's `weight` member makes one, since the module goes on listing the old tensor.
bool warn_of_untrained_leaf(const at::Tensor& loss, const MasterWeights& masters);

}  // namespace mezzo::amp

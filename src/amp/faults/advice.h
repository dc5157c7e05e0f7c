#pragma once

#include <torch/nn/module.h>

// Warnings about set-ups that run, but probably not as the user meant.
namespace mezzo::amp {

// For fp16: warns of the first stock matrix layer on the CPU.
void warn_of_slow_layers(const torch::nn::Module& module);

}  // namespace mezzo::amp

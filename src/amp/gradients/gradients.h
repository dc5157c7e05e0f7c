#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <string_view>
#include <vector>

#include "kernels/optimizer_tensors.h"
#include "mezzo/amp/clipping.h"
#include "mezzo/amp/master_weights.h"

namespace mezzo::amp {

// A master that has a gradient.
struct Gradient {
  size_t index;  // In MasterWeights::parameters().
  std::string_view name;
  at::Tensor weight;
  at::Tensor value;  // Dense, fp32, and of the weight's shape and device.
};

// Makes sparse gradients dense, and gives each of them memory of its own.
std::vector<Gradient> collect_gradients(const MasterWeights& masters);

// All that a step needs to know of the device.
struct Reading {
  std::vector<kernels::Magnitude> magnitudes;  // For each gradient.
  double loss = 0;
};

// Waits for a device once. `loss` is one fp64 element, or undefined.
Reading read_back(const std::vector<Gradient>& gradients, const at::Tensor& loss = {});

// Judges the gradients as they will be once multiplied by `unscale`.
GradientCheck check_gradients(const std::vector<Gradient>& gradients, const Reading& reading,
                              double unscale);

// What brings a norm down to `max_norm`; 1 if that is 0.
double clip_factor(double norm, double max_norm);

void rescale_gradients(const std::vector<Gradient>& gradients, double factor);

}  // namespace mezzo::amp

#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <utility>
#include <vector>

namespace mezzo {

// The state of LibTorch's generators for the CPU and for the devices that hold `tensors`.
class RandomState {
 public:
  explicit RandomState(const std::vector<at::Tensor>& tensors);
  explicit RandomState(const torch::nn::Module& module) : RandomState(module.parameters()) {}

  void restore() const;

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
};

}  // namespace mezzo

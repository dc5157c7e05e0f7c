#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <utility>
#include <vector>

// What a forward pass changes, and what must be put back to run it again.
namespace mezzo::amp {

// The state of LibTorch's generators for the CPU and for the devices that hold `tensors`.
class RandomState {
 public:
  explicit RandomState(const std::vector<at::Tensor>& tensors);
  explicit RandomState(const torch::nn::Module& module) : RandomState(module.parameters()) {}

  void restore() const;

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
};

// A module's buffers, such as a batch norm's running statistics.
class BufferState {
 public:
  explicit BufferState(const torch::nn::Module& module);

  void restore() const;

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

}  // namespace mezzo::amp

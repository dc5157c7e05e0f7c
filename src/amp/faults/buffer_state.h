#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <utility>
#include <vector>

namespace mezzo::amp {

// A module's buffers, such as a batch norm's running statistics.
class BufferState {
 public:
  explicit BufferState(const torch::nn::Module& module);

  void restore() const;

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

}  // namespace mezzo::amp

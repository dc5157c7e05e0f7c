#pragma once

#include <gmock/gmock.h>
#include <torch/torch.h>

#include <string>
#include <vector>

#include "mezzo/amp/mixed_precision.h"

namespace mezzo::test {

// A user's module at its smallest. The gradient of loss(g) is exactly g.
struct Weights : torch::nn::Module {
  explicit Weights(const at::Tensor& values = torch::zeros({2}))
      : w(register_parameter("w", values.clone())) {}

  at::Tensor loss(const std::vector<float>& gradient) const {
    return (w * torch::tensor(gradient)).sum();
  }

  // Finite, with an infinite gradient at any scale: the slope of a root at zero.
  at::Tensor overflowing_loss() const { return (w - w.detach()).sqrt().sum(); }

  at::Tensor w;
};

template <class Forward>
StepResult train_step(MixedPrecision& amp, const Forward& forward) {
  amp.backward(forward);
  return amp.step();
}

inline std::vector<float> values(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.detach().to(at::kFloat).contiguous();
  return {flat.data_ptr<float>(), flat.data_ptr<float>() + flat.numel()};
}

// Matches a callable that throws an Error whose message holds all the parts.
template <class Error, class... Parts>
auto throws(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace mezzo::test

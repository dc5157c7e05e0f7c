#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace mezzo::ops {

// A scope rounds a weight when a layer first asks for it, which on a GPU is a launch or two for
// each. This rounds, all at once, those that the last forward pass asked for.
class WeightsAhead {
 public:
  // At the start of a scope, and at its end.
  void round() const;
  void remember();

 private:
  std::vector<at::Tensor> weights_;
};

}  // namespace mezzo::ops

#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "mezzo/amp/master_weights.h"

namespace mezzo::amp {

// The tensors that `loss` sends a gradient to, but that are not masters: an input, another module's
// weights, or a tensor assigned to a layer's `weight` member.
class ForeignLeaves {
 public:
  ForeignLeaves(const at::Tensor& loss, const MasterWeights& masters);

  // Warns, and returns true, if there is one.
  bool warn() const;

  // Calls `backward`, and unscales what it adds to their gradients, which no step will.
  void unscale_during(double loss_scale, const std::function<void()>& backward) const;

 private:
  std::vector<at::Tensor> leaves_;
};

}  // namespace mezzo::amp

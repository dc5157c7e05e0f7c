#pragma once

#include <memory>
#include <variant>

namespace torch::optim {
class Optimizer;
}  // namespace torch::optim

namespace mezzo {

/// Fused AdamW, with PyTorch's arithmetic and the defaults of Transformers' Trainer.
struct AdamW {
  double lr = 5e-5;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;  ///< Spares biases and norm weights, as Trainer does.
};

/// Fused gradient descent without momentum.
struct SGD {
  double lr = 1e-3;
  double weight_decay = 0;  ///< Spares biases and norm weights, as Trainer does.
};

/// Fused Adafactor, as Transformers' Trainer configures it: the given rate, no momentum, and each
/// tensor's update clipped to a root mean square of 1. A matrix keeps one moment for each row and
/// column; a tensor of more axes is a stack of matrices.
struct Adafactor {
  double lr = 5e-5;
  double weight_decay = 0;  ///< Spares biases and norm weights, as Trainer does.
};

/// One of Mezzo's optimizers, or a stock one over parameters of the wrapped module. A stock one is
/// stepped with unscaled, clipped fp32 gradients, and the schedule multiplies each group's rate.
using OptimizerChoice =
    std::variant<AdamW, SGD, std::shared_ptr<torch::optim::Optimizer>, Adafactor>;

}  // namespace mezzo

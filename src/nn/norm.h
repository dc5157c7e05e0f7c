#pragma once

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "kernels/norm_kind.h"
#include "ops/layer_norm.h"

namespace mezzo {

using kernels::NormKind;

// LayerNorm or NoNorm, between which MobileBERT's config chooses.
class NormImpl : public torch::nn::Module {
 public:
  NormImpl(NormKind kind, int64_t width, double eps)
      : weights_{.weight = register_parameter("weight", torch::ones({width})),
                 .bias = register_parameter("bias", torch::zeros({width})),
                 .eps = eps,
                 .kind = kind} {}

  // Norm(dropout(x) + residual). Dropout applies in training mode only.
  at::Tensor forward(const at::Tensor& x, const at::Tensor& residual = {},
                     double dropout = 0) const {
    return ops::layer_norm(x, weights_, residual, is_training() ? dropout : 0);
  }

 private:
  ops::NormWeights weights_;
};
TORCH_MODULE(Norm);

}  // namespace mezzo

#pragma once

#include "mezzo/nn/layer_norm.h"
#include "ops/layer_norm.h"

namespace mezzo {

inline ops::NormWeights weights_of(const LayerNormImpl& norm) {
  const LayerNormOptions& options = norm.options();
  return {norm.weight, norm.bias, options.eps,
          options.normalizes ? kernels::NormKind::layer : kernels::NormKind::none};
}

}  // namespace mezzo

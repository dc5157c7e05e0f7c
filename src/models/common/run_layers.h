#pragma once

#include <memory>
#include <vector>

#include "mezzo/nn/layer_stack.h"
#include "models/common/output_rows.h"

namespace mezzo {

// Passes x, [tokens, width], through the layers, and returns the `wanted` rows of the last.
template <class Layer, class... Context>
at::Tensor run_layers(const std::vector<std::shared_ptr<Layer>>& layers, at::Tensor x,
                      const Packing& packing, const OutputRows& wanted, const Context&... context) {
  const OutputRows all = OutputRows::all(packing);
  for (const auto& layer : layers) {
    x = run_layer(layer, x, packing, layer == layers.back() ? wanted : all, context...);
  }
  return wanted.as_asked(x);
}

}  // namespace mezzo

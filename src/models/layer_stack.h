#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <vector>

#include "models/output_rows.h"
#include "ops/recomputation.h"

namespace mezzo {

// One layer of an encoder or decoder: the unit of activation checkpointing.
struct StackedLayer : torch::nn::Module {
  bool recomputed = false;
};

// layer->forward(inputs...), which a recomputed layer repeats on copies of the inputs.
template <class Layer, class... Inputs>
auto run_layer(const std::shared_ptr<Layer>& layer, const Inputs&... inputs) {
  if (!layer->recomputed) return layer->forward(inputs...);
  return ops::with_recomputation([=] { return layer->forward(inputs...); });
}

// Passes x, [tokens, width], through the layers, and returns the `wanted` rows of the last.
template <class Layer>
at::Tensor run_layers(const std::vector<std::shared_ptr<Layer>>& layers, at::Tensor x,
                      const Packing& packing, const OutputRows& wanted) {
  const OutputRows all = OutputRows::all(packing);
  for (const auto& layer : layers) {
    x = run_layer(layer, x, packing, layer == layers.back() ? wanted : all);
  }
  return wanted.as_asked(x);
}

}  // namespace mezzo

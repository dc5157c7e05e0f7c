#pragma once

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// One layer of an encoder or decoder, and the unit of gradient checkpointing. Derive from it, give
/// the class a `forward`, and call that through `run_layer` or a `LayerStack`.
class StackedLayer : public torch::nn::Module {
 private:
  friend void set_gradient_checkpointing(torch::nn::Module& model, bool enabled);
  template <std::derived_from<StackedLayer> Layer, class... Inputs>
  friend auto run_layer(const std::shared_ptr<Layer>& layer, const Inputs&... inputs);

  // Calls `first`, and leaves it to backward to call `again`.
  void run_checkpointed(const std::function<void()>& first, std::function<void()> again) const;

  bool checkpointed_ = false;
};

/// Makes each `StackedLayer` of `model` keep only its inputs for backward, which runs it again. The
/// gradients keep their bits, with stock dropout too. Stock operations inside a layer still keep
/// what they need, and other side effects, such as a batch norm's, happen twice. Throws InputError
/// if the model has no such layer.
void set_gradient_checkpointing(torch::nn::Module& model, bool enabled = true);

/// `layer->forward(inputs...)`, with gradient checkpointing if that is on. It then keeps copies of
/// the inputs until backward, so none may be a pointer or a span to what does not last as long.
template <std::derived_from<StackedLayer> Layer, class... Inputs>
auto run_layer(const std::shared_ptr<Layer>& layer, const Inputs&... inputs) {
  const StackedLayer& base = *layer;
  if (!base.checkpointed_) return layer->forward(inputs...);
  std::optional<decltype(layer->forward(inputs...))> output;
  base.run_checkpointed([&] { output.emplace(layer->forward(inputs...)); },
                        [=] { layer->forward(inputs...); });
  return *std::move(output);  // NOLINT(bugprone-unchecked-optional-access)
}

/// Layers of one class, as the submodules `0`, `1` and so on.
template <std::derived_from<StackedLayer> Layer>
class LayerStackImpl : public torch::nn::Module {
 public:
  /// Makes each as `Layer(arguments...)`.
  template <class... Arguments>
  explicit LayerStackImpl(int64_t depth, const Arguments&... arguments) {
    for (int64_t i = 0; i < depth; ++i) {
      layers_.push_back(register_module(std::to_string(i), std::make_shared<Layer>(arguments...)));
    }
  }

  /// Passes `state` through each layer's `forward(state, context...)`.
  template <class State, class... Context>
  State forward(State state, const Context&... context) {
    for (const std::shared_ptr<Layer>& layer : layers_) state = run_layer(layer, state, context...);
    return state;
  }

  const std::vector<std::shared_ptr<Layer>>& layers() const { return layers_; }

 private:
  std::vector<std::shared_ptr<Layer>> layers_;
};

template <class Layer>
using LayerStack = torch::nn::ModuleHolder<LayerStackImpl<Layer>>;

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "core/scaled.h"
#include "core/thread_state.h"

namespace mezzo {

// One call of one of Mezzo's layers.
struct LayerCall {
  at::Tensor weight;  // Identifies the layer: its parameter, or a view of that.
  Scaled input;       // As it was multiplied. Undefined for a layer that rounds no input.
  at::Tensor output;
};

// Gets the gradient of a layer's output, perhaps some rows at a time, on the thread that runs
// backward. `weight` is the address of the layer's parameter.
using GradientObserver =
    std::function<void(const void* weight, bool in_product, const Scaled& gradient)>;

// Shows an observer each of Mezzo's layers on this thread, in the order that they run. A layer
// whose output goes on to be rounded to plain fp16 outside any other layer, as queries, keys and
// values do, is shown a second time with the rounded output.
class LayerWatch {
 public:
  using Observer = std::function<void(const LayerCall& call)>;

  // `gradients` stays with the graphs that are recorded meanwhile, and may outlive this object.
  explicit LayerWatch(Observer observer, GradientObserver gradients = {});

  static bool active() { return thread_state.watch != nullptr; }

  // Does nothing unless a LayerWatch is alive.
  static void report(const LayerCall& call);

  // That of the innermost LayerWatch; empty if there is none.
  static GradientObserver gradient_observer();

 private:
  Observer observer_;
  GradientObserver gradients_;
  Override<LayerWatch*> innermost_{thread_state.watch, this};
};

}  // namespace mezzo

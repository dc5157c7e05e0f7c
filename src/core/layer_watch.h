#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "core/scaled.h"

namespace mezzo {

// One call of one of Mezzo's layers.
struct LayerCall {
  at::Tensor weight;  // Identifies the layer: its parameter, or a view of that.
  Scaled input;       // As it was multiplied. Undefined for a layer that rounds no input.
  at::Tensor output;
};

// Shows an observer each of Mezzo's layers on this thread, in the order that they run. A layer
// whose output goes on to be rounded to plain fp16 outside any other layer, as queries, keys and
// values do, is shown a second time with the rounded output.
class LayerWatch {
 public:
  using Observer = std::function<void(const LayerCall& call)>;

  explicit LayerWatch(Observer observer);
  LayerWatch(const LayerWatch&) = delete;
  LayerWatch& operator=(const LayerWatch&) = delete;
  ~LayerWatch();

  static bool active();

  // Does nothing unless a LayerWatch is alive.
  static void report(const LayerCall& call);

 private:
  Observer observer_;
  LayerWatch* outer_;
};

}  // namespace mezzo

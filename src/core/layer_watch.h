#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace mezzo {

// Shows an observer the output of each of Mezzo's layers on this thread, in the order that they
// run. A layer is identified by its weight.
class LayerWatch {
 public:
  using Observer = std::function<void(const at::Tensor& weight, const at::Tensor& output)>;

  explicit LayerWatch(Observer observer);
  LayerWatch(const LayerWatch&) = delete;
  LayerWatch& operator=(const LayerWatch&) = delete;
  ~LayerWatch();

  // Does nothing unless a LayerWatch is alive.
  static void report(const at::Tensor& weight, const at::Tensor& output);

 private:
  Observer observer_;
  LayerWatch* outer_;
};

}  // namespace mezzo

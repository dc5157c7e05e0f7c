#include "core/layer_watch.h"

#include <utility>

namespace mezzo {

LayerWatch::LayerWatch(Observer observer, GradientObserver gradients)
    : observer_(std::move(observer)), gradients_(std::move(gradients)) {}

void LayerWatch::report(const LayerCall& call) {
  for (const auto* watch = thread_state.watch; watch != nullptr;
       watch = watch->innermost_.outer()) {
    watch->observer_(call);
  }
}

GradientObserver LayerWatch::gradient_observer() {
  return active() ? thread_state.watch->gradients_ : nullptr;
}

}  // namespace mezzo

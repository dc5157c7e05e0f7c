#include "core/layer_watch.h"

#include <utility>

namespace mezzo {
namespace {

thread_local LayerWatch* active_watch = nullptr;

}  // namespace

LayerWatch::LayerWatch(Observer observer, GradientObserver gradients)
    : observer_(std::move(observer)),
      gradients_(std::move(gradients)),
      outer_(std::exchange(active_watch, this)) {}

LayerWatch::~LayerWatch() {
  active_watch = outer_;
}

bool LayerWatch::active() {
  return active_watch != nullptr;
}

void LayerWatch::report(const LayerCall& call) {
  for (const LayerWatch* watch = active_watch; watch != nullptr; watch = watch->outer_) {
    watch->observer_(call);
  }
}

GradientObserver LayerWatch::gradient_observer() {
  return active() ? active_watch->gradients_ : nullptr;
}

}  // namespace mezzo

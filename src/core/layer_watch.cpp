#include "core/layer_watch.h"

#include <utility>

namespace mezzo {
namespace {

thread_local LayerWatch* active_watch = nullptr;

}  // namespace

LayerWatch::LayerWatch(Observer observer)
    : observer_(std::move(observer)), outer_(std::exchange(active_watch, this)) {}

LayerWatch::~LayerWatch() {
  active_watch = outer_;
}

void LayerWatch::report(const at::Tensor& weight, const at::Tensor& output) {
  for (const LayerWatch* watch = active_watch; watch != nullptr; watch = watch->outer_) {
    watch->observer_(weight, output);
  }
}

}  // namespace mezzo

#include "mezzo/nn/layer_stack.h"

#include <c10/util/ScopeExit.h>

#include "base/fail.h"
#include "core/random_state.h"
#include "ops/recomputation.h"

namespace mezzo {

void StackedLayer::run_checkpointed(const std::function<void()>& first,
                                    std::function<void()> again) const {
  // `again` keeps this layer alive. Stock dropout must draw the same numbers in it.
  const ops::SegmentScope segment([this, start = RandomState(*this), repeat = std::move(again)] {
    const auto go_on = c10::make_scope_exit([now = RandomState(*this)] { now.restore(); });
    start.restore();
    repeat();
  });
  first();
}

void set_gradient_checkpointing(torch::nn::Module& model, bool enabled) {
  std::vector<torch::nn::Module*> modules{&model};
  for (const auto& module : model.modules(/*include_self=*/false)) modules.push_back(module.get());
  bool found = false;
  for (torch::nn::Module* module : modules) {
    if (auto* layer = dynamic_cast<StackedLayer*>(module)) {
      layer->checkpointed_ = enabled;
      found = true;
    }
  }
  if (!found) {
    fail(
        "gradient checkpointing needs one of Mezzo's encoders or decoders, or a StackedLayer, and "
        "the module has none. Add it with register_module");
  }
}

}  // namespace mezzo

#include "models/layer_stack.h"

#include "core/fail.h"
#include "mezzo/models/gradient_checkpointing.h"

namespace mezzo {

void set_gradient_checkpointing(torch::nn::Module& model, bool enabled) {
  bool found = false;
  for (const auto& module : model.modules(/*include_self=*/false)) {
    if (auto* layer = dynamic_cast<StackedLayer*>(module.get())) {
      layer->recomputed = enabled;
      found = true;
    }
  }
  if (!found) {
    fail(
        "gradient checkpointing needs one of Mezzo's encoders or decoders, and the module has "
        "none. Add it with register_module");
  }
}

}  // namespace mezzo

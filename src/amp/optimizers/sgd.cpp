#include <vector>

#include "amp/gradients/flat_tensor.h"
#include "kernels/cpu/optimizer.h"
#include "mezzo/amp/optimizer_step.h"

namespace mezzo {

void SGD::update(const OptimizerStep& step) {
  std::vector<kernels::SgdTensor> flat;
  for (const WeightUpdate& each : step.weights) {
    const double decay = 1 - step.learning_rate * each.weight_decay;
    if (amp::are_flat(each.weight, each.gradient)) {
      flat.push_back({amp::elements_to_modify(each.weight), amp::elements(each.gradient).data(),
                      static_cast<float>(decay)});
    } else {
      each.weight.mul_(decay).sub_(each.gradient * step.gradient_factor, step.learning_rate);
    }
  }
  if (flat.empty()) return;
  kernels::sgd(flat, static_cast<float>(step.gradient_factor),
               static_cast<float>(step.learning_rate));
}

}  // namespace mezzo

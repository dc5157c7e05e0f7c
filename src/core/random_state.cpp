#include "core/random_state.h"

#include <ATen/Context.h>

#include <algorithm>
#include <mutex>

namespace mezzo {

RandomState::RandomState(const std::vector<at::Tensor>& tensors) {
  std::vector<at::Device> devices{at::kCPU};
  for (const at::Tensor& tensor : tensors) {
    const at::Device device = tensor.device();
    if (std::ranges::find(devices, device) == devices.end()) devices.push_back(device);
  }
  for (const at::Device device : devices) {
    at::Generator generator = at::globalContext().defaultGenerator(device);
    const std::scoped_lock lock(generator.mutex());
    states_.emplace_back(generator, generator.get_state());
  }
}

void RandomState::restore() const {
  for (const auto& [shared, state] : states_) {
    at::Generator generator = shared;
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state);
  }
}

}  // namespace mezzo

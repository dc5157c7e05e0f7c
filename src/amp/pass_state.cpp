#include "amp/pass_state.h"

#include <ATen/Context.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <mutex>

namespace mezzo::amp {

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

BufferState::BufferState(const torch::nn::Module& module) {
  for (const at::Tensor& buffer : module.buffers()) {
    if (buffer.defined() && buffer.layout() == at::kStrided) {
      copies_.emplace_back(buffer, buffer.detach().clone());
    }
  }
}

void BufferState::restore() const {
  const c10::NoGradGuard no_grad;
  for (const auto& [buffer, copy] : copies_) {
    if (buffer.sizes() != copy.sizes()) {
      buffer.set_data(copy.clone());
    } else if (!buffer.equal(copy)) {
      buffer.copy_(copy);
    }
  }
}

}  // namespace mezzo::amp

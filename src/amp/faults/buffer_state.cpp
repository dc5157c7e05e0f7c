#include "amp/faults/buffer_state.h"

#include <c10/core/GradMode.h>

namespace mezzo::amp {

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

#include "amp/replay.h"

#include <ATen/Context.h>
#include <c10/core/GradMode.h>
#include <torch/nn/module.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <mutex>

#include "mezzo/core/errors.h"

namespace mezzo::amp {
namespace {

// What a forward pass may change in a module, such as a batch norm's running statistics.
class BufferState {
 public:
  explicit BufferState(const torch::nn::Module& module) {
    for (const at::Tensor& buffer : module.buffers()) {
      if (buffer.defined() && buffer.layout() == at::kStrided) {
        copies_.emplace_back(buffer, buffer.clone());
      }
    }
  }

  void restore() const {
    for (const auto& [buffer, copy] : copies_) {
      if (buffer.sizes() != copy.sizes()) {
        buffer.set_data(copy);
      } else if (!buffer.equal(copy)) {
        buffer.copy_(copy);
      }
    }
  }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

}  // namespace

RandomState::RandomState(const MasterWeights& masters) {
  std::vector<at::Device> devices{at::kCPU};
  for (const auto& master : masters.parameters()) {
    const at::Device device = master.value.device();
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

Replay replay(const MasterWeights& masters, const std::function<Loss()>& forward,
              const RandomState& start) {
  const c10::NoGradGuard no_grad;
  const LayerNames names(masters.module());
  const BufferState buffers(masters.module());
  const RandomState now(masters);
  start.restore();

  Replay result;
  try {
    const LayerRecorder recorder(names, result.uses);
    const Loss loss = forward();
    // A pass that returns nothing is judged by its layers.
    const auto overflowed = [](const LayerUse& use) { return std::isinf(use.output); };
    result.failed = loss.sum.defined() ? std::isinf(largest_value(loss.sum))
                                       : std::ranges::any_of(result.uses, overflowed);
  } catch (const NumericalError&) {
    result.failed = true;
  } catch (const std::exception& error) {
    const std::string message = error.what();
    result.error = message.substr(0, message.find('\n'));  // LibTorch appends a backtrace.
  }
  now.restore();
  buffers.restore();
  return result;
}

}  // namespace mezzo::amp

#include "amp/faults/replay.h"

#include <c10/core/GradMode.h>
#include <torch/nn/module.h>

#include <algorithm>
#include <cmath>
#include <exception>

#include "amp/faults/buffer_state.h"
#include "mezzo/core/errors.h"

namespace mezzo::amp {

Replay replay(const MasterWeights& masters, const std::function<Loss()>& forward,
              const RandomState& start) {
  const c10::NoGradGuard no_grad;
  const LayerNames names(masters.module());
  const BufferState buffers(masters.module());
  const RandomState now(masters.module());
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

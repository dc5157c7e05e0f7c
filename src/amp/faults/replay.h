#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "amp/faults/layer_recorder.h"
#include "core/random_state.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/core/loss.h"

namespace mezzo::amp {

// What a forward pass did.
struct Replay {
  std::vector<LayerUse> uses;
  bool failed = false;               // Its result was not finite, or it threw a NumericalError.
  std::optional<std::string> error;  // The message of any other exception.
};

// Runs `forward` without gradients, in the enclosing precision, with the random numbers that follow
// `start`. Leaves the generators and the module's buffers as they were.
Replay replay(const MasterWeights& masters, const std::function<Loss()>& forward,
              const RandomState& start);

}  // namespace mezzo::amp

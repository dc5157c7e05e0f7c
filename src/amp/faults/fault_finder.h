#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "amp/faults/replay.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/core/loss.h"
#include "mezzo/core/precision.h"

namespace mezzo::amp {

std::string turn_range_scaling_on();

// Names the first parameter that is not finite, if there is one, and what to try.
std::optional<std::string> explain_parameters(const MasterWeights& masters);

// Finds out why a forward pass was not finite by running it again: once in the precision that
// failed, to find the first layer at fault, and once in fp32, to measure the values there.
class FaultFinder {
 public:
  // Call it in the Autocast scope that failed. `forward` returns its loss or outputs, of any shape,
  // or throws a NumericalError. `start` is the state that its dropout was drawn from, if it has
  // any.
  void watch(const MasterWeights& masters, const std::function<Loss()>& forward,
             const std::optional<RandomState>& start = std::nullopt);

  bool has_watched() const { return own_.has_value(); }
  bool has_found_fault() const { return own_ && own_->failed; }

  // Where the pass stopped being finite, how large the value is and what to try, as sentences.
  std::string explain(const MasterWeights& masters, Precision precision, bool range_scaling) const;

 private:
  std::optional<Replay> own_;
  Replay fp32_;  // Empty unless the pass failed again in a 16-bit precision.
};

}  // namespace mezzo::amp

#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>

#include "mezzo/amp/master_weights.h"
#include "mezzo/core/loss.h"
#include "mezzo/core/precision.h"

namespace mezzo::amp {

struct LayerFault {
  std::string layer;
  bool input_at_fault = false;  // Known for stock layers only.
  bool output_is_fp16 = false;  // Mezzo's layers return fp32.
};

// Names the first parameter that is not finite, if there is one, and what to try.
std::optional<std::string> explain_parameters(const MasterWeights& masters);

// Finds the first layer whose output is not finite. That costs a pass over every output, so it is
// for the forward passes that follow a bad one. Those fail alike, or the run recovers; replaying
// the bad one would repeat its side effects.
class FaultFinder {
 public:
  // Returns forward().
  Loss watch(const MasterWeights& masters, const std::function<Loss()>& forward);

  // Where the loss stopped being finite and what to try, as sentences.
  std::string explain(const MasterWeights& masters, Precision precision, bool range_scaling) const;

 private:
  bool watched_ = false;
  std::optional<LayerFault> fault_;
};

}  // namespace mezzo::amp

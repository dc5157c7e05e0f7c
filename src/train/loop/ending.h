#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "train/loop/plan.h"

namespace mezzo::train {

// What a user should know of a run that came to its end.
struct Ending {
  // The gravest that applies of "loss_rose", "stopped_early", "in_warmup" and "as_planned".
  std::string kind = "as_planned";
  std::vector<std::string> remarks;

  // The remarks as sentences. Empty if there are none.
  std::string text() const;
};

// `losses` are those of the applied steps, of which there is at least one. `stopped_as` says why
// the run stopped before its last step, if it did: "eval_loss no longer improved".
Ending describe_ending(const Plan& plan, std::span<const double> losses,
                       const std::string& stopped_as);

}  // namespace mezzo::train

#pragma once

#include <cstdint>
#include <string>

#include "amp/faults/fault_finder.h"
#include "amp/state_reader.h"
#include "mezzo/amp/master_weights.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/named_tensors.h"
#include "mezzo/core/processes.h"

namespace mezzo::amp {

// The steps skipped since the last applied one: when they end a run, and what the error then says.
class SkipStreak {
 public:
  // What an error is explained from.
  struct Run {
    const MixedPrecisionOptions& options;
    const MasterWeights& masters;
    const Processes& processes;
    double loss_scale;
  };

  void add(const StepResult& skipped);

  // Each throws a NumericalError if the run should end.
  void check_length(const Run& run) const;
  void check_overflow(const Run& run) const;  // Before the scaler hears of it.
  void check_at_end(const Run& run) const;

  // `what` has happened; the error adds why.
  [[noreturn]] void give_up(const std::string& what, const Run& run) const;

  // Whether a non-finite loss in the next step could be the last chance to replay a batch.
  bool may_need_replay(int64_t applied_steps) const;
  FaultFinder& finder() { return finder_; }

  void save(NamedTensors& state) const;
  void load(StateReader& state);

 private:
  std::string cause(const Run& run) const;
  std::string explain_losses(const Run& run) const;

  int64_t steps_ = 0;
  int64_t non_finite_losses_ = 0;  // Since the last finite one.
  std::string overflow_in_;
  FaultFinder finder_;
};

}  // namespace mezzo::amp

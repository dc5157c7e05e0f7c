#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "mezzo/amp/master_weights.h"
#include "mezzo/core/processes.h"

namespace mezzo::amp {

// Gives every process the weights and buffers of the first. Throws InputError, on all of them, if
// their modules differ.
void share_first_module(const MasterWeights& masters, const Processes& processes);

// Sums one step's gradients over the processes, in buckets. The buckets follow the masters from the
// last to the first, roughly as backward reaches them, and leave in that order on every process.
class GradientExchange {
 public:
  // This process's gradients are multiplied by `factor` on the way.
  GradientExchange(const MasterWeights& masters, Processes processes, double factor);

  // Calls `backward`, the step's last pass from `loss`, and sends each bucket once it is complete.
  // If the masters lie on several devices, it leaves them all to `finish`.
  void send_during(const at::Tensor& loss, const std::function<void()>& backward);

  // Sends the rest, and makes the sums the masters' gradients. One that no process reached has
  // none.
  void finish();

 private:
  struct Slot {
    const MasterWeights::Parameter* master;
    size_t bucket;
    at::Tensor sum;  // Its part of the bucket, once that is sent.
    bool had_gradient = false;
  };

  struct Bucket {
    size_t first_slot;
    size_t end_slot;
    int64_t elements = 0;
    int64_t awaited = 0;  // Gradients that the running backward pass has yet to complete.
    std::unique_ptr<Communicator::Pending> sum;
  };

  void send(Bucket& bucket);
  void send_complete_buckets();

  Processes processes_;
  double factor_;
  std::vector<Slot> slots_;
  std::vector<Bucket> buckets_;
  size_t sent_ = 0;
  size_t arrived_ = 0;
};

}  // namespace mezzo::amp

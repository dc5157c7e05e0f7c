#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <vector>

#include "core/scaled.h"
#include "core/thread_state.h"
#include "kernels/dropout_mask.h"
#include "mezzo/core/autocast.h"

// Activation checkpointing. The ops of a segment join the graph as usual but drop what they would
// save, and the first of them to need it runs the segment again. The graph and the operands are
// those of a plain pass, so the gradients are too, bit for bit.
namespace mezzo::ops {

// While it lives, the ops that this thread runs form a segment, which `again` repeats. That
// is called during backward, so it must own all that it reads.
class SegmentScope {
 public:
  explicit SegmentScope(std::function<void()> again);

 private:
  std::shared_ptr<Segment> segment_;
  Override<Segment*> innermost_;
  Autocast own_copies_;  // Backward makes its own, so these can go with the segment.
};

// For an op in a segment, empties `saved` and returns the way to get it back. Elsewhere, null.
using SavedLater = std::function<std::vector<Scaled>()>;
SavedLater save_later(const std::vector<at::Tensor>& inputs, std::vector<Scaled>& saved);

// Whether a LayerWatch is alive or, in a segment, was at its start. Both runs get the same answer.
bool is_watched();

// `draw()`, or in a segment's second run, what it gave at this point of the first.
kernels::DropoutMask repeatable_mask(const std::function<kernels::DropoutMask()>& draw);

}  // namespace mezzo::ops

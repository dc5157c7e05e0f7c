#include "ops/recomputation.h"

#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/graph_task.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "core/compute_scope.h"
#include "core/layer_watch.h"
#include "mezzo/core/autocast.h"

namespace mezzo::ops {
namespace {

// A number for each input that differs once it is changed in place, frozen or unfrozen.
std::vector<int64_t> versions_of(const std::vector<at::Tensor>& inputs) {
  std::vector<int64_t> versions;
  for (const at::Tensor& input : inputs) {
    const bool counted = input.defined() && !input.is_inference();
    versions.push_back(counted ? 2 * input._version() + (input.requires_grad() ? 1 : 0) : -1);
  }
  return versions;
}

[[noreturn]] void fail_to_repeat() {
  fail(
      "gradient checkpointing runs each layer again during backward, but a weight was changed or "
      "frozen since the forward pass. Call backward first");
}

}  // namespace

class Segment : public std::enable_shared_from_this<Segment> {
 public:
  explicit Segment(std::function<void()> again) : again_(std::move(again)) {}

  SavedLater add_op(const std::vector<at::Tensor>& inputs, std::vector<Scaled> saved) {
    if (!repeating_) {
      calls_.push_back({versions_of(inputs)});
      return [self = shared_from_this(), index = calls_.size() - 1] { return self->take(index); };
    }
    if (next_call_ == calls_.size() || calls_[next_call_].versions != versions_of(inputs)) {
      fail_to_repeat();
    }
    calls_[next_call_++].saved = std::move(saved);
    return nullptr;
  }

  bool was_watched() const { return was_watched_; }

  kernels::DropoutMask mask(const std::function<kernels::DropoutMask()>& draw) {
    // A repeat draws too, for any stock dropout after it. Another thread may have drawn in between.
    const kernels::DropoutMask drawn = draw();
    return repeating_ ? masks_.at(next_mask_++) : masks_.emplace_back(drawn);
  }

 private:
  struct Call {
    std::vector<int64_t> versions;
    std::optional<std::vector<Scaled>> saved;
  };

  std::vector<Scaled> take(size_t index) {
    std::optional<std::vector<Scaled>>& saved = calls_[index].saved;
    if (!saved) repeat();
    if (!saved) fail_to_repeat();
    std::vector<Scaled> taken = std::move(*saved);
    saved.reset();
    return taken;
  }

  void repeat() {
    repeating_ = true;
    next_call_ = next_mask_ = 0;
    const Override innermost(thread_state.segment, this);
    const c10::AutoGradMode record(true);  // Ops save only if a backward pass may follow.
    const Autocast autocast(precision_of(format_), format_.range_scaled);
    again_();
    // Frees the segment's inputs, which would otherwise last as long as the loss does.
    if (!torch::autograd::get_current_graph_task_keep_graph()) again_ = [] {};
  }

  std::function<void()> again_;
  Format format_ = scope_format();
  bool was_watched_ = is_watched();
  std::vector<Call> calls_;
  std::vector<kernels::DropoutMask> masks_;
  bool repeating_ = false;
  size_t next_call_ = 0;
  size_t next_mask_ = 0;
};

SegmentScope::SegmentScope(std::function<void()> again)
    : segment_(std::make_shared<Segment>(std::move(again))),
      innermost_(thread_state.segment, segment_.get()),
      own_copies_(precision_of(scope_format()), scope_format().range_scaled) {}

SavedLater save_later(const std::vector<at::Tensor>& inputs, std::vector<Scaled>& saved) {
  return thread_state.segment != nullptr
             ? thread_state.segment->add_op(inputs, std::exchange(saved, {}))
             : nullptr;
}

bool is_watched() {
  return thread_state.segment != nullptr ? thread_state.segment->was_watched()
                                         : LayerWatch::active();
}

kernels::DropoutMask repeatable_mask(const std::function<kernels::DropoutMask()>& draw) {
  return thread_state.segment != nullptr ? thread_state.segment->mask(draw) : draw();
}

}  // namespace mezzo::ops

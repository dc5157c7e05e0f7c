#include "ops/weights_ahead.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "core/compute_scope.h"
#include "ops/accelerator.h"

namespace mezzo::ops {

void WeightsAhead::round() const {
  thread_state.scope->gpu_weights.emplace();
  if (weights_.empty() || !scope_format().is_narrow()) return;
  // The model may have been moved or frozen since.
  const Accelerator* backend = accelerator_for(weights_.front());
  if (backend == nullptr) return;
  std::vector<at::Tensor> masters;
  std::ranges::copy_if(weights_, std::back_inserter(masters), [&](const at::Tensor& weight) {
    return weight.device() == weights_.front().device() && weight.scalar_type() == at::kFloat &&
           weight.dim() == 2 && weight.is_contiguous() && weight.requires_grad();
  });
  if (masters.empty()) return;
  const std::vector<Scaled> copies = backend->round_weights(masters, scope_format());
  for (size_t i = 0; i < masters.size(); ++i) compute_copy(masters[i], [&] { return copies[i]; });
  thread_state.scope->gpu_weights.emplace();  // Those were not asked for.
}

void WeightsAhead::remember() {
  weights_.clear();
  std::unordered_set<const at::TensorImpl*> seen;
  const std::optional<std::vector<at::Tensor>>& asked_for = thread_state.scope->gpu_weights;
  if (!asked_for) return;
  for (const at::Tensor& weight : *asked_for) {
    if (seen.insert(weight.unsafeGetTensorImpl()).second) weights_.push_back(weight);
  }
}

}  // namespace mezzo::ops

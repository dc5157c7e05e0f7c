#include "amp/gradients/foreign_leaves.h"

#include <format>
#include <unordered_set>
#include <utility>

#include "amp/gradients/graph_leaves.h"
#include "base/describe.h"
#include "mezzo/core/log.h"

namespace mezzo::amp {

ForeignLeaves::ForeignLeaves(const at::Tensor& loss, const MasterWeights& masters) {
  std::unordered_set<const c10::TensorImpl*> trained;
  for (const auto& master : masters.parameters()) {
    trained.insert(master.value.unsafeGetTensorImpl());
  }
  for (const torch::autograd::AccumulateGrad* leaf : leaves_of(loss)) {
    if (!trained.contains(leaf->variable.unsafeGetTensorImpl())) leaves_.push_back(leaf->variable);
  }
}

bool ForeignLeaves::warn() const {
  if (leaves_.empty()) return false;
  log(LogLevel::warning,
      std::format("the loss depends on a tensor of shape {} that requires a gradient but is not a "
                  "registered parameter of the wrapped module. It is not trained",
                  describe(leaves_.front().sizes())));
  return true;
}

void ForeignLeaves::unscale_during(double loss_scale, const std::function<void()>& backward) const {
  std::vector<at::Tensor> earlier;
  earlier.reserve(leaves_.size());
  for (const at::Tensor& leaf : leaves_) earlier.push_back(std::exchange(leaf.mutable_grad(), {}));
  backward();
  for (size_t i = 0; i < leaves_.size(); ++i) {
    at::Tensor& grad = leaves_[i].mutable_grad();
    if (grad.defined()) grad = grad / loss_scale;
    if (earlier[i].defined()) grad = grad.defined() ? earlier[i] + grad : earlier[i];
  }
}

}  // namespace mezzo::amp

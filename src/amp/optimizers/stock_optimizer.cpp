#include <c10/util/ScopeExit.h>
#include <torch/optim/optimizer.h>

#include <unordered_set>
#include <utility>

#include "amp/optimizers/bound_optimizer.h"
#include "base/describe.h"
#include "base/fail.h"

namespace mezzo::amp {
namespace {

class BoundStock final : public BoundOptimizer {
 public:
  BoundStock(std::shared_ptr<torch::optim::Optimizer> optimizer, const MasterWeights& masters)
      : optimizer_(std::move(optimizer)) {
    if (!optimizer_ || optimizer_->param_groups().empty()) {
      fail("the stock optimizer is null or has no parameter group");
    }
    for (const auto& master : masters.parameters()) {
      masters_.insert(master.value.unsafeGetTensorImpl());
    }
    reject_foreign_parameters();
  }

  double learning_rate() const override {
    return optimizer_->param_groups().front().options().get_lr();
  }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    reject_foreign_parameters();  // Groups can be added at any time.
    rescale_gradients(gradients, grad_factor);

    // The rates are put back, so that they stay the user's to read and set.
    auto& groups = optimizer_->param_groups();
    std::vector<double> rates;
    for (auto& group : groups) {
      rates.push_back(group.options().get_lr());
      group.options().set_lr(rates.back() * rate_factor);
    }
    const auto restore = c10::make_scope_exit([&] {
      for (size_t i = 0; i < rates.size(); ++i) groups[i].options().set_lr(rates[i]);
    });
    optimizer_->step();
  }

 private:
  // Their gradients would stay scaled and unchecked.
  void reject_foreign_parameters() const {
    for (const auto& group : optimizer_->param_groups()) {
      for (const at::Tensor& parameter : group.params()) {
        if (parameter.requires_grad() && !masters_.contains(parameter.unsafeGetTensorImpl())) {
          fail(
              "the optimizer holds a tensor of shape {} that is not a parameter of the wrapped "
              "module. Wrap one module that holds everything to train",
              describe(parameter.sizes()));
        }
      }
    }
  }

  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  std::unordered_set<const c10::TensorImpl*> masters_;
};

}  // namespace

std::unique_ptr<BoundOptimizer> bind_stock(std::shared_ptr<torch::optim::Optimizer> optimizer,
                                           const MasterWeights& masters) {
  return std::make_unique<BoundStock>(std::move(optimizer), masters);
}

}  // namespace mezzo::amp

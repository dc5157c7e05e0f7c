#include <torch/nn/module.h>

#include <atomic>
#include <limits>

#include "base/fail.h"
#include "base/join.h"
#include "mezzo/testing/checks.h"

namespace mezzo::test {

struct OverflowInjection::State {
  at::Tensor parameter;
  unsigned hook = 0;
  std::atomic<int64_t> injected = 0;
};

OverflowInjection::OverflowInjection(torch::nn::Module& module, const std::string& parameter,
                                     int64_t passes)
    : state_(std::make_shared<State>()) {
  const auto parameters = module.named_parameters();
  const at::Tensor* found = parameters.find(parameter);
  if (found == nullptr || !found->requires_grad()) {
    fail("the module has no trainable parameter '{}'. It has {}", parameter,
         join(parameters.keys(), 12));
  }
  state_->parameter = *found;
  state_->hook = found->register_hook([state = state_, passes](const at::Tensor& grad) {
    if (state->injected >= passes) return grad;
    ++state->injected;
    return grad * std::numeric_limits<double>::infinity();
  });
}

OverflowInjection::~OverflowInjection() {
  state_->parameter.remove_hook(state_->hook);
}

int64_t OverflowInjection::injected() const {
  return state_->injected;
}

}  // namespace mezzo::test

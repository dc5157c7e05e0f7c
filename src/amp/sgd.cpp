#include <c10/core/GradMode.h>

#include <utility>

#include "amp/flat_tensor.h"
#include "amp/option_checks.h"
#include "amp/updaters.h"
#include "kernels/cpu/optimizer.h"

namespace mezzo::amp {
namespace {

class SgdUpdater final : public Updater {
 public:
  SgdUpdater(const SGD& options, std::vector<double> decays)
      : lr_(options.lr), decays_(std::move(decays)) {
    check_not_negative("the learning rate", lr_);
  }

  double learning_rate() const override { return lr_; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    const double lr = lr_ * rate_factor;
    std::vector<kernels::SgdTensor> flat;
    for (const auto& [index, name, weight, grad] : gradients) {
      const double decay = 1 - lr * decays_[index];
      if (are_flat(weight, grad)) {
        flat.push_back(
            {elements_to_modify(weight), elements(grad).data(), static_cast<float>(decay)});
      } else {
        weight.mul_(decay).sub_(grad * grad_factor, lr);
      }
    }
    if (!flat.empty()) kernels::sgd(flat, static_cast<float>(grad_factor), static_cast<float>(lr));
  }

 private:
  double lr_;
  std::vector<double> decays_;
};

}  // namespace

std::unique_ptr<Updater> make_sgd(const SGD& options, std::vector<double> decays) {
  return std::make_unique<SgdUpdater>(options, std::move(decays));
}

}  // namespace mezzo::amp

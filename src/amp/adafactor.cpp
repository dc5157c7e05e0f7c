#include <c10/core/GradMode.h>

#include <cmath>
#include <utility>

#include "amp/flat_tensor.h"
#include "amp/option_checks.h"
#include "amp/updaters.h"
#include "kernels/cpu/adafactor.h"

namespace mezzo::amp {
namespace {

// Along `dim`, which is kept, with no temporary of x's size.
at::Tensor mean_squares(const at::Tensor& x, int64_t dim) {
  return x.norm(2, {dim}, /*keepdim=*/true).square() / x.size(dim);
}

class AdafactorUpdater final : public Updater {
 public:
  AdafactorUpdater(const Adafactor& options, std::vector<double> decays)
      : lr_(options.lr), decays_(std::move(decays)), moments_(decays_.size()) {
    check_not_negative("the learning rate", lr_);
  }

  double learning_rate() const override { return lr_; }

  void update(const std::vector<Gradient>& gradients, double grad_factor,
              double rate_factor) override {
    const c10::NoGradGuard no_grad;
    const double lr = lr_ * rate_factor;
    std::vector<kernels::AdafactorTensor> flat;
    for (const auto& [index, name, weight, grad] : gradients) {
      auto& [row, column, steps] = moments_for(index, weight);
      const double beta2 = 1 - std::pow(++steps, kDecayRate);
      const double decay = 1 - lr * decays_[index];
      if (are_flat(weight, grad)) {
        flat.push_back({row.size(0), row.size(1), column.size(2), elements_to_modify(weight).data(),
                        elements(grad).data(), row.data_ptr<double>(), column.data_ptr<double>(),
                        beta2, decay});
      } else {
        // One fp64 copy becomes the update in place: mT5's embedding alone takes 1 GB of them.
        const at::Tensor copy = grad.new_empty(grad.sizes(), at::kDouble).copy_(grad);
        const at::Tensor u = copy.view({-1, row.size(1), column.size(2)}).mul_(grad_factor);
        row.mul_(beta2).add_(mean_squares(u, 2) + kEps, 1 - beta2);
        column.mul_(beta2).add_(mean_squares(u, 1) + kEps, 1 - beta2);
        u.mul_((row / row.mean(1, /*keepdim=*/true)).rsqrt()).mul_(column.rsqrt());
        u.mul_(-lr / mean_squares(u.flatten(), 0).sqrt().clamp_min(1));
        weight.copy_(copy.add_(weight, decay));
      }
    }
    if (!flat.empty()) kernels::adafactor(flat, {grad_factor, lr, kEps});
  }

  void save(const MasterWeights& masters, NamedTensors& state) const override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const auto& [row, column, steps] = moments_[i];
      if (steps == 0) continue;
      const std::string prefix = state_prefix("adafactor", masters.parameters()[i]);
      state.insert({{prefix + "row", row},
                    {prefix + "column", column},
                    {prefix + "steps", count_tensor(steps)}});
    }
  }

  void load(const MasterWeights& masters, StateReader& state) override {
    for (size_t i = 0; i < moments_.size(); ++i) {
      const std::string prefix = state_prefix("adafactor", masters.parameters()[i]);
      if (!state.has(prefix + "steps")) continue;
      auto& [row, column, steps] = moments_for(i, masters.parameters()[i].value);
      row = state.take(prefix + "row", row.sizes(), at::kDouble);
      column = state.take(prefix + "column", column.sizes(), at::kDouble);
      steps = state.take_count(prefix + "steps");
    }
  }

 private:
  static constexpr double kEps = 1e-30;
  static constexpr double kDecayRate = -0.8;

  // In fp64, which holds the square of any gradient. A vector is a matrix of one row.
  struct Moments {
    at::Tensor row;     // [matrices, rows, 1]
    at::Tensor column;  // [matrices, 1, columns]
    int64_t steps = 0;
  };

  Moments& moments_for(size_t index, const at::Tensor& weight) {
    Moments& moments = moments_[index];
    if (!moments.row.defined()) {
      const int64_t rows = weight.dim() >= 2 ? weight.size(-2) : 1;
      const int64_t columns = weight.dim() >= 1 ? weight.size(-1) : 1;
      const int64_t matrices = weight.numel() / (rows * columns);
      moments.row = weight.new_zeros({matrices, rows, 1}, at::kDouble);
      moments.column = weight.new_zeros({matrices, 1, columns}, at::kDouble);
    }
    for (at::Tensor* moment : {&moments.row, &moments.column}) {
      *moment = moment->to(weight.device());
    }
    return moments;
  }

  double lr_;
  std::vector<double> decays_;
  std::vector<Moments> moments_;
};

}  // namespace

std::unique_ptr<Updater> make_adafactor(const Adafactor& options, std::vector<double> decays) {
  return std::make_unique<AdafactorUpdater>(options, std::move(decays));
}

}  // namespace mezzo::amp

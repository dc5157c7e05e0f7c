// Trains a module of your own in fp16: a small network that tells two spirals apart.

#include <mezzo/amp/mixed_precision.h>
#include <mezzo/nn/linear.h>
#include <torch/nn/module.h>
#include <torch/nn/modules/normalization.h>

#include <exception>
#include <format>
#include <iostream>
#include <numbers>

namespace {

// Stock layers and Mezzo's mix freely, and neither needs a cast.
struct Network : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& points) {  // [n, 2] to [n, 2]
    return head(norm(torch::gelu(hidden(torch::gelu(input(points))))));
  }

  mezzo::Linear input = register_module("input", mezzo::Linear(2, 64));
  mezzo::Linear hidden = register_module("hidden", mezzo::Linear(64, 64));
  torch::nn::LayerNorm norm =
      register_module("norm", torch::nn::LayerNorm(std::vector{int64_t{64}}));
  mezzo::Linear head = register_module("head", mezzo::Linear(64, 2));
};

struct Points {
  torch::Tensor positions;  // [n, 2]
  torch::Tensor labels;     // [n]
};

Points draw_spirals(int64_t n) {
  const torch::Tensor labels = torch::randint(2, {n}, torch::kLong);
  const torch::Tensor radius = 0.5 + 3 * torch::rand({n});
  const torch::Tensor angle = std::numbers::pi * (radius + labels);
  return {torch::stack({radius * angle.cos(), radius * angle.sin()}, 1), labels};
}

double train_and_score() {
  constexpr int64_t kSteps = 400;
  Network model;
  mezzo::MixedPrecision amp(model, {.precision = mezzo::Precision::fp16,
                                    .optimizer = mezzo::AdamW{.lr = 1e-2},
                                    .max_grad_norm = 1.0,
                                    .schedule = {mezzo::Decay::cosine, 20, kSteps}});
  while (amp.applied_steps() < kSteps) {
    const Points batch = draw_spirals(128);
    amp.backward(
        [&] { return torch::cross_entropy_loss(model.forward(batch.positions), batch.labels); });
    const mezzo::StepResult step = amp.step();
    if (step.applied && step.loss && amp.applied_steps() % 100 == 0) {
      std::cout << std::format("step {}  loss {:.4f}  scale {}\n", amp.applied_steps(), *step.loss,
                               step.loss_scale);
    }
  }
  amp.finish();

  const Points held_out = draw_spirals(1000);
  const torch::Tensor logits = amp.evaluate([&] { return model.forward(held_out.positions); });
  return logits.argmax(1).eq(held_out.labels).to(torch::kFloat).mean().item<double>();
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const double accuracy = train_and_score();
  std::cout << std::format("held-out accuracy {:.3f}\n", accuracy);
  return accuracy > 0.95 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

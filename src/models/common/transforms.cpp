#include "models/common/transforms.h"

#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

#include <utility>

#include "mezzo/core/modules.h"

namespace mezzo {

at::Tensor activate(const at::Tensor& z, Activation activation) {
  if (activation == Activation::relu) return z.relu();
  if (activation == Activation::silu) return at::silu(z);
  return at::gelu(z, activation == Activation::gelu ? "none" : "tanh");
}

Transform dense_then_norm(Linear dense, Activation activation, LayerNorm norm) {
  return [first = std::move(dense), activation, last = std::move(norm)](const at::Tensor& states,
                                                                        bool /*training*/) mutable {
    return last(activate(first(states), activation));
  };
}

WordHead predictions_head(Activation hidden_act) {
  const auto build = [=](torch::nn::Module& model, const Config& config, int64_t width) {
    const Linear dense = add_module(model, "cls.predictions.transform.dense", Linear(width, width));
    const LayerNorm norm = add_module(model, "cls.predictions.transform.LayerNorm",
                                      LayerNorm(width, config.epsilon("layer_norm_eps", 1e-12)));
    return dense_then_norm(dense, config.activation("hidden_act", hidden_act), norm);
  };
  return {.transform = build,
          .bias = "cls.predictions.bias",
          .bias_copy = "cls.predictions.decoder.bias"};
}

}  // namespace mezzo

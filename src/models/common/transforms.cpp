#include "models/common/transforms.h"

#include <utility>

#include "mezzo/core/modules.h"
#include "mezzo/nn/dropout.h"

namespace mezzo {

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

WordHead lm_head() {
  const auto build = [](torch::nn::Module& model, const Config& config, int64_t width) {
    const Linear dense = add_module(model, "lm_head.dense", Linear(width, width));
    const LayerNorm norm = add_module(model, "lm_head.layer_norm",
                                      LayerNorm(width, config.epsilon("layer_norm_eps", 1e-12)));
    return dense_then_norm(dense, Activation::gelu, norm);
  };
  return {.transform = build, .bias = "lm_head.bias", .bias_copy = "lm_head.decoder.bias"};
}

ClassHead first_token_head(at::Tensor (*activation)(const at::Tensor&),
                           const std::function<double(const Config&)>& rate) {
  const auto build = [=](torch::nn::Module& model, const Config& config,
                         int64_t width) -> Transform {
    return [activation, share = rate(config),
            dense = add_module(model, "classifier.dense", Linear(width, width))](
               const at::Tensor& states, bool training) mutable {
      return activation(dense(mezzo::dropout(states, training ? share : 0)));
    };
  };
  return {
      .transform = build, .dropout = rate, .output = "classifier.out_proj", .skips_pooler = true};
}

}  // namespace mezzo

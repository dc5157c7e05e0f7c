#include "amp/updater.h"

#include <torch/nn/modules/normalization.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_set>

#include "amp/option_checks.h"
#include "amp/updaters.h"
#include "core/letter_case.h"

namespace mezzo::amp {
namespace {

bool names_bias_or_norm(const std::string& name) {
  constexpr std::array<std::string_view, 5> kMarks = {"bias", "layernorm", "rmsnorm", ".norm.",
                                                      "_norm."};
  const std::string path = '.' + ascii_lower(name) + '.';
  return std::ranges::any_of(kMarks,
                             [&](auto mark) { return path.find(mark) != std::string::npos; });
}

// Each master's weight decay, by the rule of Transformers' Trainer.
std::vector<double> weight_decays(double weight_decay, const MasterWeights& masters,
                                  const torch::nn::Module& module) {
  check_not_negative("weight_decay", weight_decay);
  std::unordered_set<const c10::TensorImpl*> in_layer_norms;
  for (const auto& layer : module.modules(/*include_self=*/false)) {
    // Mezzo's own are known by name, since this folder cannot link to them.
    if (layer->as<torch::nn::LayerNormImpl>() || layer->name() == "mezzo::LayerNormImpl" ||
        layer->name() == "mezzo::RmsNormImpl") {
      for (const at::Tensor& parameter : layer->parameters()) {
        in_layer_norms.insert(parameter.unsafeGetTensorImpl());
      }
    }
  }
  std::vector<double> decays;
  for (const auto& [name, value] : masters.parameters()) {
    const bool spared =
        names_bias_or_norm(name) || in_layer_norms.contains(value.unsafeGetTensorImpl());
    decays.push_back(spared ? 0 : weight_decay);
  }
  return decays;
}

}  // namespace

std::unique_ptr<Updater> make_updater(const OptimizerChoice& choice, const MasterWeights& masters,
                                      const torch::nn::Module& module) {
  if (const auto* adamw = std::get_if<AdamW>(&choice)) {
    return make_adamw(*adamw, weight_decays(adamw->weight_decay, masters, module));
  }
  if (const auto* adafactor = std::get_if<Adafactor>(&choice)) {
    return make_adafactor(*adafactor, weight_decays(adafactor->weight_decay, masters, module));
  }
  if (const auto* sgd = std::get_if<SGD>(&choice)) {
    return make_sgd(*sgd, weight_decays(sgd->weight_decay, masters, module));
  }
  return wrap_stock(std::get<std::shared_ptr<torch::optim::Optimizer>>(choice), masters);
}

}  // namespace mezzo::amp

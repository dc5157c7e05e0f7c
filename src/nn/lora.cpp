#include "mezzo/nn/lora.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "base/module_path.h"
#include "nn/linear_adapter.h"

namespace mezzo {
namespace {

constexpr int64_t kMaxRank = 1 << 16;

using Layers = std::vector<std::pair<std::string, LinearImpl*>>;

Layers linear_layers(const torch::nn::Module& model) {
  Layers layers;
  for (const auto& module : model.named_modules("", /*include_self=*/false)) {
    if (auto* layer = dynamic_cast<LinearImpl*>(module->get()))
      layers.emplace_back(module.key(), layer);
  }
  return layers;
}

// Merging destroys the factors, which are Linear layers too.
Layers layers_but_factors(const torch::nn::Module& model) {
  Layers layers = linear_layers(model);
  std::erase_if(layers, [](const auto& layer) { return is_lora_factor(layer.first); });
  return layers;
}

std::shared_ptr<LoraOptions> options_of(const torch::nn::Module& model) {
  for (const auto& [path, layer] : linear_layers(model)) {
    if (const auto& options = LinearAdapter::options(*layer)) return options;
  }
  return nullptr;
}

std::vector<std::string> last_names(const Layers& layers) {
  std::set<std::string> names;
  for (const auto& [path, layer] : layers) names.insert(path.substr(path.rfind('.') + 1));
  return {names.begin(), names.end()};
}

void validate(const LoraOptions& options) {
  if (options.r < 1 || options.r > kMaxRank)
    fail("@lora_r must be from 1 to {}, not {}", kMaxRank, options.r);
  if (!std::isfinite(options.alpha) || options.alpha <= 0)
    fail("@lora_alpha must be above 0, not {}", options.alpha);
  if (!(options.dropout >= 0) || options.dropout >= 1) {
    fail("@lora_dropout must be at least 0 and below 1, not {}", options.dropout);
  }
  if (options.target_modules.empty()) fail("@lora_target_modules names no layer");
}

void freeze_the_rest(const torch::nn::Module& model, const LoraOptions& options) {
  for (const auto& parameter : model.named_parameters()) parameter->set_requires_grad(false);
  // A second pass, since a tied parameter has several names.
  for (const auto& parameter : model.named_parameters()) {
    if (is_lora_factor(parameter.key()) || lies_in_any(parameter.key(), options.modules_to_save)) {
      parameter->set_requires_grad(true);
    }
  }
  for (const auto& [path, layer] : linear_layers(model)) {
    LinearAdapter::keep_rounded(*layer, !layer->weight.requires_grad());
  }
}

}  // namespace

void add_lora(torch::nn::Module& model, LoraOptions options) {
  validate(options);
  if (options_of(model)) fail("the model has an adapter already. Merge that one first");
  const std::vector<std::string> parameters = model.named_parameters().keys();
  for (const std::string& name : options.modules_to_save) {
    if (std::ranges::none_of(parameters,
                             [&](const std::string& path) { return lies_in(path, name); })) {
      fail("modules_to_save names '{}', which is no module of the model", name);
    }
  }
  Layers layers = linear_layers(model);
  std::erase_if(layers, [&](const auto& layer) {
    return lies_in_any(layer.first + '.', options.modules_to_save);
  });
  const std::vector<std::string> choices = last_names(layers);
  if (options.target_modules == std::vector<std::string>{"all-linear"} && !choices.empty()) {
    options.target_modules = choices;
  }
  for (const std::string& name : options.target_modules) {
    if (std::ranges::none_of(layers,
                             [&](const auto& layer) { return is_named(layer.first, name); })) {
      fail("@lora_target_modules names '{}', which is no linear layer of the model. It has: {}",
           name, join(choices));
    }
  }
  const auto shared = std::make_shared<LoraOptions>(std::move(options));
  for (const auto& [path, layer] : layers) {
    if (is_named_by_any(path, shared->target_modules)) LinearAdapter::attach(*layer, shared);
  }
  freeze_the_rest(model, *shared);
}

std::shared_ptr<const LoraOptions> lora_of(const torch::nn::Module& model) {
  return options_of(model);
}

void train_whole(const torch::nn::Module& model, const std::vector<std::string>& modules) {
  const std::shared_ptr<LoraOptions> options = options_of(model);
  if (!options) return;
  for (const std::string& name : modules) {
    if (std::ranges::count(options->modules_to_save, name) == 0)
      options->modules_to_save.push_back(name);
  }
  for (const auto& [path, layer] : layers_but_factors(model)) {
    if (lies_in_any(path + '.', modules)) LinearAdapter::merge(*layer);
  }
  freeze_the_rest(model, *options);
}

void merge_lora(torch::nn::Module& model) {
  if (!options_of(model)) return;
  for (const auto& [path, layer] : layers_but_factors(model)) {
    LinearAdapter::merge(*layer);
    LinearAdapter::keep_rounded(*layer, false);
  }
  for (const at::Tensor& parameter : model.parameters())
    parameter.set_requires_grad(parameter.is_floating_point());
}

}  // namespace mezzo

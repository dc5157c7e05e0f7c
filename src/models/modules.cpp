#include "models/modules.h"

namespace mezzo {

torch::nn::Module& container(torch::nn::Module& root, std::string_view path) {
  const size_t dot = path.find('.');
  const std::string name(path.substr(0, dot));
  const auto children = root.named_children();
  const auto* existing = children.find(name);
  torch::nn::Module& child =
      existing != nullptr ? **existing
                          : *root.register_module(name, std::make_shared<torch::nn::Module>());
  return dot == std::string_view::npos ? child : container(child, path.substr(dot + 1));
}

void initialize(std::string_view name, const at::Tensor& parameter, const Config& config) {
  if (parameter.dim() > 1) {
    parameter.detach().normal_(0, config.number("initializer_range", 0.02));
  } else {
    parameter.detach().fill_(name.ends_with("bias") ? 0 : 1);
  }
}

void initialize(const torch::nn::Module& module, const Config& config) {
  for (const auto& parameter : module.named_parameters())
    initialize(parameter.key(), parameter.value(), config);
}

}  // namespace mezzo

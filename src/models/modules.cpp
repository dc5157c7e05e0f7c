#include "models/modules.h"

#include <ATen/ops/empty.h>

#include "core/fail.h"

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

void allocate(const torch::nn::Module& module) {
  for (const at::Tensor& parameter : module.parameters()) {
    parameter.set_data(at::empty(parameter.sizes()));
  }
}

void initialize_vector(std::string_view name, const at::Tensor& parameter) {
  parameter.fill_(name.ends_with("bias") ? 0 : 1);
}

at::Tensor pool_with(Linear& pooler, const at::Tensor& first_states) {
  if (!pooler) {
    fail("this encoder was loaded under a head for tokens and has no pooler; use first_states");
  }
  return pooler(first_states).tanh();
}

}  // namespace mezzo

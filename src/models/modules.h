#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>
#include <string_view>

#include "models/config.h"

namespace mezzo {

// The module at a dotted path below `root`; missing ones are added as plain containers.
torch::nn::Module& container(torch::nn::Module& root, std::string_view path);

// Registers `module` under a dotted path, so that parameters get a checkpoint's names without a
// class for each level of them.
template <class Holder>
Holder add(torch::nn::Module& root, std::string_view path, Holder module) {
  const size_t dot = path.rfind('.');
  torch::nn::Module& parent =
      dot == std::string_view::npos ? root : container(root, path.substr(0, dot));
  parent.register_module(std::string(path.substr(dot + 1)), module);
  return module;
}

// Transformers' initialisation: matrices are normal with the config's `initializer_range`, biases
// are 0, and other vectors, which are norm weights, are 1.
void initialize(std::string_view name, const at::Tensor& parameter, const Config& config);
void initialize(const torch::nn::Module& module, const Config& config);

}  // namespace mezzo

#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>
#include <string_view>

#include "mezzo/nn/linear.h"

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

// Gives memory to the parameters of a module that was built under Uninitialized.
void allocate(const torch::nn::Module& module);

// Biases start at 0, and other vectors, which are norm weights, at 1.
void initialize_vector(std::string_view name, const at::Tensor& parameter);

// tanh(pooler(first_states)). Throws InputError if the encoder was built without its pooler.
at::Tensor pool_with(Linear& pooler, const at::Tensor& first_states);

}  // namespace mezzo

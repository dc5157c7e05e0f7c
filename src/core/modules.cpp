#include "mezzo/core/modules.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <memory>

#include "core/thread_state.h"

namespace mezzo {

torch::nn::Module& module_at(torch::nn::Module& root, std::string_view path) {
  const size_t dot = path.find('.');
  const std::string name(path.substr(0, dot));
  const auto children = root.named_children();
  const auto* existing = children.find(name);
  torch::nn::Module& child =
      existing != nullptr ? **existing
                          : *root.register_module(name, std::make_shared<torch::nn::Module>());
  return dot == std::string_view::npos ? child : module_at(child, path.substr(dot + 1));
}

at::Tensor add_parameter(torch::nn::Module& root, std::string_view path, at::Tensor value) {
  const size_t dot = path.rfind('.');
  torch::nn::Module& parent =
      dot == std::string_view::npos ? root : module_at(root, path.substr(0, dot));
  return parent.register_parameter(std::string(path.substr(dot + 1)), std::move(value));
}

Uninitialized::Uninitialized() : outer_(std::exchange(thread_state.builds_uninitialized, true)) {}

Uninitialized::~Uninitialized() {
  thread_state.builds_uninitialized = outer_;
}

bool Uninitialized::active() {
  return thread_state.builds_uninitialized;
}

at::Tensor empty_parameter(at::IntArrayRef sizes) {
  if (!Uninitialized::active()) return at::empty(sizes);
  return at::empty_strided(sizes, std::vector<int64_t>(sizes.size(), 0));
}

void allocate_parameters(const torch::nn::Module& module) {
  for (const at::Tensor& parameter : module.parameters()) {
    parameter.set_data(at::empty(parameter.sizes()));
  }
}

EvaluationMode::EvaluationMode(torch::nn::Module& module)
    : modes_{{&module, module.is_training()}} {
  for (const auto& layer : module.modules(/*include_self=*/false)) {
    modes_.emplace_back(layer.get(), layer->is_training());
  }
  module.eval();
}

// train() also sets a module's children, and they come after it here.
EvaluationMode::~EvaluationMode() {
  for (const auto& [module, training] : modes_) {
    if (module->is_training() != training) module->train(training);
  }
}

}  // namespace mezzo

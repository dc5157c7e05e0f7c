#pragma once

#include <torch/nn/module.h>

#include <utility>
#include <vector>

namespace mezzo {

// Puts a module in evaluation mode, and afterwards gives each of its submodules its own mode back.
class EvaluationMode {
 public:
  explicit EvaluationMode(torch::nn::Module& module) : modes_{{&module, module.is_training()}} {
    for (const auto& layer : module.modules(/*include_self=*/false)) {
      modes_.emplace_back(layer.get(), layer->is_training());
    }
    module.eval();
  }
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;

  // train() also sets a module's children, and they come after it here.
  ~EvaluationMode() {
    for (const auto& [module, training] : modes_) {
      if (module->is_training() != training) module->train(training);
    }
  }

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace mezzo

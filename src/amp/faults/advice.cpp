#include "amp/faults/advice.h"

#include <algorithm>
#include <format>
#include <string>

#include "mezzo/core/log.h"

namespace mezzo::amp {
namespace {

bool is_stock_cpu_matrix_layer(const torch::nn::Module& layer) {
  const std::string& type = layer.name();
  if (!type.starts_with("torch::nn::") || type.starts_with("torch::nn::Embedding") ||
      type.starts_with("torch::nn::LayerNorm") || type.starts_with("torch::nn::Parameter") ||
      type == "torch::nn::Module") {
    return false;
  }
  return std::ranges::any_of(layer.parameters(/*recurse=*/false), [](const at::Tensor& weight) {
    return weight.is_cpu() && weight.dim() >= 2;
  });
}

}  // namespace

void warn_of_slow_layers(const torch::nn::Module& module) {
  const auto warn_if_slow = [](const std::string& name, const torch::nn::Module& layer) {
    if (!is_stock_cpu_matrix_layer(layer)) return false;
    log(LogLevel::warning,
        std::format("{} is a stock {}, and LibTorch's fp16 matrix products are very slow on most "
                    "CPUs. Use mezzo::Linear (mezzo/nn/linear.h) where you can, or bf16",
                    name, layer.name()));
    return true;
  };
  if (warn_if_slow("the module", module)) return;
  for (const auto& layer : module.named_modules("", /*include_self=*/false)) {
    if (warn_if_slow(std::format("layer '{}'", layer.key()), *layer.value())) return;
  }
}

}  // namespace mezzo::amp

#include "amp/advice.h"

#include <algorithm>
#include <format>
#include <string>
#include <unordered_set>

#include "amp/graph_leaves.h"
#include "core/describe.h"
#include "core/log.h"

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

bool warn_of_untrained_leaf(const at::Tensor& loss, const MasterWeights& masters) {
  std::unordered_set<const c10::TensorImpl*> trained;
  for (const auto& master : masters.parameters())
    trained.insert(master.value.unsafeGetTensorImpl());

  const auto leaves = leaves_of(loss);
  const auto untrained = std::ranges::find_if(leaves, [&](const auto* leaf) {
    return !trained.contains(leaf->variable.unsafeGetTensorImpl());
  });
  if (untrained == leaves.end()) return false;
  log(LogLevel::warning,
      std::format("the loss depends on a tensor of shape {} that requires a gradient but is not a "
                  "registered parameter of the wrapped module. It is not trained, and its "
                  "gradient stays scaled",
                  describe((*untrained)->variable.sizes())));
  return true;
}

}  // namespace mezzo::amp

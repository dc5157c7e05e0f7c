#pragma once

#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_set>
#include <vector>

namespace mezzo::amp {

// The node of each tensor that `loss` sends a gradient to. They last as long as `loss` does.
inline std::vector<torch::autograd::AccumulateGrad*> leaves_of(const at::Tensor& loss) {
  using torch::autograd::Node;
  std::vector<torch::autograd::AccumulateGrad*> leaves;
  std::unordered_set<const Node*> seen{nullptr};
  std::vector<Node*> pending{loss.grad_fn().get()};
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    for (const auto& edge : node->next_edges()) pending.push_back(edge.function.get());
    if (auto* leaf = dynamic_cast<torch::autograd::AccumulateGrad*>(node)) leaves.push_back(leaf);
  }
  return leaves;
}

}  // namespace mezzo::amp

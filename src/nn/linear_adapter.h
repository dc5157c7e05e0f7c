#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mezzo/nn/linear.h"
#include "mezzo/nn/lora.h"

namespace mezzo {

// The part of a Linear that LoRA adds.
class LinearAdapter {
 public:
  // Null if the layer has no adapter.
  static const std::shared_ptr<LoraOptions>& options(const LinearImpl& layer) {
    return layer.lora_;
  }

  static void attach(LinearImpl& layer, std::shared_ptr<LoraOptions> options);
  static void merge(LinearImpl& layer);

  // Whether its rounded weight is kept from one scope to the next.
  static void keep_rounded(LinearImpl& layer, bool keeps);

  // Each layer's output, with that of any adapter. They share one rounded copy of x.
  static std::vector<at::Tensor> apply(const at::Tensor& x,
                                       std::span<const LinearImpl* const> layers);
};

}  // namespace mezzo

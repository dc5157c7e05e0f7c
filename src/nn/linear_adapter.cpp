#include "nn/linear_adapter.h"

#include <ATen/ops/empty.h>

#include <utility>

#include "core/compute_scope.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/modules.h"
#include "ops/dropout.h"
#include "ops/linear.h"

namespace mezzo {
namespace {

double scale_of(const LoraOptions& options) {
  return options.alpha / static_cast<double>(options.r);
}

}  // namespace

void LinearAdapter::attach(LinearImpl& layer, std::shared_ptr<LoraOptions> options) {
  const auto factor = [&](const char* name, int64_t in, int64_t out) {
    const Uninitialized values_follow;
    auto linear = std::make_shared<LinearImpl>(torch::nn::LinearOptions(in, out).bias(false));
    linear->weight.set_data(at::empty({out, in}, layer.weight.options()));
    linear->train(layer.is_training());
    return layer.register_module(name, linear);
  };
  layer.lora_a_ = factor("lora_A", layer.options.in_features(), options->r);
  layer.lora_b_ = factor("lora_B", options->r, layer.options.out_features());
  layer.lora_a_->reset_parameters();
  layer.lora_b_->weight.detach().zero_();
  layer.lora_ = std::move(options);
}

void LinearAdapter::merge(LinearImpl& layer) {
  if (!layer.lora_) return;
  const Autocast unrounded(Precision::fp32);
  layer.weight.detach().addmm_(layer.lora_b_->weight.detach(), layer.lora_a_->weight.detach(), 1,
                               scale_of(*layer.lora_));
  layer.unregister_module("lora_A");
  layer.unregister_module("lora_B");
  layer.lora_.reset();
  layer.lora_a_ = nullptr;
  layer.lora_b_ = nullptr;
}

void LinearAdapter::keep_rounded(LinearImpl& layer, bool keeps) {
  layer.lasting_copy_.reset();
  if (keeps) layer.lasting_copy_ = keep_compute_copy(layer.weight);
}

std::vector<at::Tensor> LinearAdapter::apply(const at::Tensor& x,
                                             std::span<const LinearImpl* const> layers) {
  const auto drops = [](const LinearImpl& layer) {
    return layer.is_training() && layer.lora_->dropout > 0;
  };
  std::vector<ops::Affine> readers_of_x;
  readers_of_x.reserve(2 * layers.size());
  for (const LinearImpl* layer : layers) readers_of_x.push_back({layer->weight, layer->bias});
  for (const LinearImpl* layer : layers) {
    if (layer->lora_ && !drops(*layer)) readers_of_x.push_back({layer->lora_a_->weight});
  }
  std::vector<at::Tensor> outputs = ops::linear(x, readers_of_x);
  size_t next_narrow = layers.size();
  for (size_t i = 0; i < layers.size(); ++i) {
    const LinearImpl& layer = *layers[i];
    if (!layer.lora_) continue;
    const at::Tensor narrow = drops(layer)
                                  ? layer.lora_a_->forward(ops::dropout(x, layer.lora_->dropout))
                                  : outputs[next_narrow++];
    outputs[i] = outputs[i] + layer.lora_b_->forward(narrow * scale_of(*layer.lora_));
  }
  outputs.resize(layers.size());
  return outputs;
}

}  // namespace mezzo

#include "checks/survey.h"

#include <c10/util/ScopeExit.h>
#include <torch/optim/sgd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "amp/faults/buffer_state.h"
#include "amp/faults/layer_recorder.h"
#include "core/random_state.h"
#include "ops/backend.h"

namespace mezzo::checks {
namespace {

// Is handed the unscaled gradients as any stock optimizer is, and only keeps them.
class GradientKeeper final : public torch::optim::SGD {
 public:
  explicit GradientKeeper(std::vector<at::Tensor> parameters) : SGD(std::move(parameters), 0.0) {}

  at::Tensor step(LossClosure /*closure*/) override {
    for (const at::Tensor& parameter : param_groups().front().params()) {
      gradients_.push_back(parameter.grad());
    }
    return {};
  }

  at::Tensor gradient(size_t parameter) const {
    return gradients_.empty() ? at::Tensor() : gradients_[parameter];
  }

 private:
  std::vector<at::Tensor> gradients_;
};

// Shared with the graph, whose backward pass may run on other threads.
class OutputGradients {
 public:
  OutputGradients(amp::LayerNames names, double loss_scale)
      : names_(std::move(names)), loss_scale_(loss_scale) {}

  void add(const void* weight, bool in_product, const Scaled& gradient) {
    if (!names_.is_parameter(weight)) return;
    const double scale = gradient.scale.defined() ? gradient.scale.item<double>() : 1;
    const double factor = std::abs(scale) / loss_scale_;
    const std::scoped_lock lock(mutex_);
    Values& values = by_layer_[names_.name(weight, in_product)];
    values.largest = std::max(values.largest, amp::largest_value(gradient.data) * factor);
    values.samples.push_back(sample_of(gradient.data) * factor);
  }

  Values of(const std::string& layer) { return by_layer_[layer]; }

 private:
  amp::LayerNames names_;
  double loss_scale_;
  std::mutex mutex_;
  std::map<std::string, Values> by_layer_;
};

// A tied one once.
std::vector<at::Tensor> trainable_parameters(const torch::nn::Module& module) {
  std::vector<at::Tensor> parameters = module.parameters();
  std::unordered_set<const c10::TensorImpl*> seen;
  std::erase_if(parameters, [&](const at::Tensor& parameter) {
    return !parameter.requires_grad() || parameter.numel() == 0 ||
           !seen.insert(parameter.unsafeGetTensorImpl()).second;
  });
  return parameters;
}

// Without its opening words on how a training run ended.
std::string cause_of(const NumericalError& error) {
  const std::string message = error.what();
  return message.starts_with("training ended with no step") ? message.substr(message.find(": ") + 2)
                                                            : message;
}

LayerValues& layer_named(const std::string& name, std::vector<LayerValues>& layers) {
  const auto found = std::ranges::find(layers, name, &LayerValues::name);
  return found != layers.end() ? *found : layers.emplace_back(LayerValues{.name = name});
}

std::vector<LayerValues> watch_layers(const amp::LayerNames& names, MixedPrecision& amp,
                                      const std::function<void(MixedPrecision&)>& backward) {
  const auto gradients = std::make_shared<OutputGradients>(names, amp.loss_scale());
  const auto add_gradient = [gradients](const void* weight, bool in_product, const Scaled& grad) {
    gradients->add(weight, in_product, grad);
  };
  std::vector<amp::LayerUse> uses;
  {
    const amp::LayerRecorder recorder(names, uses, {sample_of, add_gradient});
    backward(amp);
  }
  std::vector<LayerValues> layers;
  for (const amp::LayerUse& use : uses) {
    Values& values = layer_named(use.name, layers).activations;
    values.largest = std::max({values.largest, use.output, use.input.value_or(0)});
    values.samples.push_back(use.sample);
  }
  for (LayerValues& layer : layers) layer.gradients = gradients->of(layer.name);
  return layers;
}

}  // namespace

Survey survey(torch::nn::Module& module, const SurveyOptions& options,
              const std::function<void(MixedPrecision&)>& backward) {
  const std::vector<at::Tensor> parameters = trainable_parameters(module);
  const auto keeper = std::make_shared<GradientKeeper>(parameters);
  MixedPrecision amp(module, {.precision = options.precision,
                              .optimizer = keeper,
                              .loss_scaler = options.loss_scaler,
                              .range_scaling = options.range_scaling});
  const amp::LayerNames names(module);
  const RandomState random(module);
  const amp::BufferState buffers(module);
  const ops::SameDropout same_dropout;

  Survey result;
  try {
    do {
      const auto restore = c10::make_scope_exit([&] {
        random.restore();
        buffers.restore();
      });
      result.loss_scale = amp.loss_scale();
      result.layers = watch_layers(names, amp, backward);
      result.loss = amp.step().loss;
    } while (amp.loss_scale() < result.loss_scale);
    amp.finish();
  } catch (const NumericalError& error) {
    result.failure = cause_of(error);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string name = names.name(parameters[i].const_data_ptr(), /*in_product=*/false);
    layer_named(name, result.layers).weight_gradients.push_back(keeper->gradient(i));
  }
  return result;
}

}  // namespace mezzo::checks

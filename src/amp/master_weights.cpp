#include "mezzo/amp/master_weights.h"

#include <torch/nn/module.h>

#include <algorithm>
#include <cstddef>
#include <format>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

using Parameters = std::vector<MasterWeights::Parameter>;

// Two updates would race over such memory, and a change of dtype would untie it.
void reject_aliases(const Parameters& parameters) {
  std::unordered_map<const void*, const std::string*> owners;
  for (const auto& [name, value] : parameters) {
    if (!value.requires_grad() || value.numel() == 0) continue;
    const auto [owner, is_new] = owners.emplace(value.const_data_ptr(), &name);
    if (!is_new) {
      fail(
          "parameters '{}' and '{}' are different tensors over the same memory. To tie them, use "
          "one tensor in both places; otherwise clone one",
          *owner->second, name);
    }
  }
}

Parameters floating_parameters(const torch::nn::Module& module) {
  Parameters parameters;
  std::unordered_set<const c10::TensorImpl*> seen;
  for (const auto& item : module.named_parameters()) {
    const at::Tensor& value = item.value();
    if (value.is_complex() || value.layout() != at::kStrided || !value.is_leaf()) {
      fail(
          "parameter '{}' cannot be trained: it must be real, dense and not computed from another "
          "tensor that requires a gradient",
          item.key());
    }
    if (value.is_floating_point() && seen.insert(value.unsafeGetTensorImpl()).second) {
      parameters.push_back({item.key(), value});
    }
  }
  reject_aliases(parameters);
  return parameters;
}

// Returns the name of a tensor that was not fp32, or nothing.
std::string promote(const Parameters& parameters, const torch::nn::Module& module) {
  std::string first;
  const auto to_fp32 = [&](const std::string& name, const at::Tensor& tensor) {
    if (!tensor.is_floating_point() || tensor.scalar_type() == at::kFloat) return;
    tensor.set_data(tensor.detach().to(at::kFloat));
    if (first.empty()) first = name;
  };
  for (const auto& [name, value] : parameters) to_fp32(name, value);
  for (const auto& buffer : module.named_buffers()) to_fp32(buffer.key(), buffer.value());
  return first;
}

[[noreturn]] void fail_changed(const std::string& name, std::string_view change) {
  fail(
      "parameter '{}' was {} after the module was wrapped. Load values with copy_ or set_data, or "
      "wrap the module again",
      name, change);
}

// Throws unless each of `these` is among `those`.
void expect_among(const Parameters& these, const Parameters& those, std::string_view change) {
  for (const auto& parameter : these) {
    const auto same = [&](const auto& other) { return other.value.is_same(parameter.value); };
    if (std::ranges::none_of(those, same)) fail_changed(parameter.name, change);
  }
}

}  // namespace

MasterWeights::MasterWeights(torch::nn::Module& module)
    : module_(&module), parameters_(floating_parameters(module)) {
  clear_gradients();
  promote(parameters_, module);
  for (const Parameter& parameter : parameters_) shapes_.push_back(parameter.value.sizes().vec());
}

void MasterWeights::refresh() {
  const Parameters current = floating_parameters(*module_);
  const auto same = [](const auto& a, const auto& b) { return a.value.is_same(b.value); };
  if (!std::ranges::equal(current, parameters_, same)) {
    expect_among(current, parameters_, "added or replaced");
    expect_among(parameters_, current, "removed");
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].value.sizes() != shapes_[i]) fail_changed(parameters_[i].name, "reshaped");
  }
  if (const std::string name = promote(parameters_, *module_); !name.empty()) {
    log(LogLevel::warning,
        std::format("'{}' was given another dtype after the module was wrapped. Master weights are "
                    "fp32, so every such tensor is converted back; any rounding remains",
                    name));
  }
}

void MasterWeights::clear_gradients() {
  for (Parameter& parameter : parameters_) parameter.value.mutable_grad().reset();
}

}  // namespace mezzo

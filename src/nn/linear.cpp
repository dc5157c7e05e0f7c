#include "mezzo/nn/linear.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "nn/linear_adapter.h"
#include "ops/linear.h"
#include "ops/split.h"

namespace mezzo {

at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return ops::linear(x, {{weight, bias}})[0];
}

LinearImpl::LinearImpl(int64_t in_features, int64_t out_features)
    : LinearImpl(torch::nn::LinearOptions(in_features, out_features)) {}

LinearImpl::LinearImpl(const torch::nn::LinearOptions& linear_options) : options(linear_options) {
  LinearImpl::reset();
}

void LinearImpl::reset() {
  weight = register_parameter("weight",
                              empty_parameter({options.out_features(), options.in_features()}));
  bias = options.bias() ? register_parameter("bias", empty_parameter({options.out_features()}))
                        : register_parameter("bias", {}, /*requires_grad=*/false);
  if (!Uninitialized::active()) reset_parameters();
  lasting_copy_.reset();
  if (lora_) LinearAdapter::attach(*this, std::make_shared<LoraOptions>(*lora_));  // In a clone.
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handles point to.
void LinearImpl::reset_parameters() {
  // torch::nn::Linear's distribution: Kaiming uniform with a = sqrt(5) comes to this bound.
  const auto fan_in = static_cast<double>(options.in_features());
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  weight.detach().uniform_(-bound, bound);
  if (bias.defined()) bias.detach().uniform_(-bound, bound);
}

void LinearImpl::pretty_print(std::ostream& stream) const {
  stream << "mezzo::Linear(in_features=" << options.in_features()
         << ", out_features=" << options.out_features()
         << ", bias=" << (options.bias() ? "true" : "false") << ")";
}

at::Tensor LinearImpl::forward(const at::Tensor& input) {
  return LinearAdapter::apply(input, std::array<const LinearImpl*, 1>{this})[0];
}

std::vector<at::Tensor> LinearImpl::forward_parts(const at::Tensor& input, int64_t parts) {
  return ops::split_columns(forward(input), parts);
}

std::vector<at::Tensor> forward_together(const at::Tensor& input,
                                         const std::vector<Linear>& layers) {
  if (layers.empty()) fail("forward_together needs at least one layer");
  std::vector<const LinearImpl*> group(layers.size());
  std::ranges::transform(layers, group.begin(), [](const Linear& layer) { return layer.get(); });
  return LinearAdapter::apply(input, group);
}

}  // namespace mezzo

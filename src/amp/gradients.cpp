#include "amp/gradients.h"

#include <ATen/ops/linalg_vector_norm.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <unordered_set>

#include "amp/flat_tensor.h"
#include "amp/option_checks.h"
#include "core/fail.h"
#include "kernels/cpu/optimizer.h"

namespace mezzo::amp {
namespace {

kernels::Magnitude reference_magnitude(const at::Tensor& tensor) {
  const at::Tensor norm = at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble);
  return {tensor.abs().max().item<float>(), norm.square().item<double>()};
}

std::vector<kernels::Magnitude> magnitudes(const std::vector<Gradient>& gradients) {
  std::vector<std::span<float>> flat(gradients.size());  // Empty where the reference takes over.
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (are_flat(gradients[i].value)) flat[i] = elements(gradients[i].value);
  }
  const bool any_flat = !std::ranges::all_of(flat, &std::span<float>::empty);
  auto result = any_flat ? kernels::magnitudes(flat) : std::vector<kernels::Magnitude>(flat.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (flat[i].empty()) result[i] = reference_magnitude(gradients[i].value);
  }
  return result;
}

}  // namespace

std::vector<Gradient> collect_gradients(const MasterWeights& masters) {
  std::vector<Gradient> gradients;
  std::unordered_set<const void*> addresses;
  for (size_t index = 0; index < masters.parameters().size(); ++index) {
    const auto& [name, weight] = masters.parameters()[index];
    at::Tensor& grad = weight.mutable_grad();
    if (!grad.defined() || grad.numel() == 0) continue;
    if (grad.scalar_type() != at::kFloat || grad.sizes() != weight.sizes() ||
        grad.device() != weight.device()) {
      fail(
          "the gradient of '{}' must be fp32, with the shape and device of its weight. After "
          "moving the module, refresh the master weights and run backward again",
          name);
    }
    if (grad.layout() != at::kStrided) grad = grad.to_dense();
    // Autograd gives a and b views of one gradient if the forward pass added views of them.
    if (!addresses.insert(grad.const_data_ptr()).second) grad = grad.clone();
    gradients.push_back({index, name, weight, grad});
  }
  return gradients;
}

GradientCheck check_gradients(const std::vector<Gradient>& gradients, double unscale) {
  const std::vector<kernels::Magnitude> found = magnitudes(gradients);
  double sum_of_squares = 0;
  for (size_t i = found.size(); i-- > 0;) {
    // A scale under 1 can hide a gradient that fp32 cannot hold.
    if (!std::isfinite(found[i].sum_of_squares) ||
        found[i].max_abs * unscale > std::numeric_limits<float>::max()) {
      return {.overflow_in = std::string(gradients[i].name)};
    }
    sum_of_squares += found[i].sum_of_squares;
  }
  return {.norm = std::sqrt(sum_of_squares) * unscale};
}

double clip_factor(double norm, double max_norm) {
  constexpr double kPyTorchEpsilon = 1e-6;
  return max_norm == 0 ? 1 : std::min(1.0, max_norm / (norm + kPyTorchEpsilon));
}

void rescale_gradients(const std::vector<Gradient>& gradients, double factor) {
  if (factor == 1) return;
  const c10::NoGradGuard no_grad;
  std::vector<std::span<float>> flat;
  for (const Gradient& gradient : gradients) {
    if (are_flat(gradient.value)) {
      flat.push_back(elements_to_modify(gradient.value));
    } else {
      gradient.value.mul_(factor);
    }
  }
  if (!flat.empty()) kernels::rescale(flat, static_cast<float>(factor));
}

}  // namespace mezzo::amp

namespace mezzo {

GradientCheck clip_grad_norm(const MasterWeights& masters, double max_norm, double loss_scale) {
  amp::check_not_negative("max_norm", max_norm);
  amp::check_positive_float("loss_scale", loss_scale);
  const std::vector<amp::Gradient> gradients = amp::collect_gradients(masters);
  GradientCheck check = amp::check_gradients(gradients, 1 / loss_scale);
  if (check.norm) {
    amp::rescale_gradients(gradients, amp::clip_factor(*check.norm, max_norm) / loss_scale);
  }
  return check;
}

}  // namespace mezzo

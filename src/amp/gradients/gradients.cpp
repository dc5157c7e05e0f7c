#include "amp/gradients/gradients.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <unordered_set>

#include "amp/gradients/flat_tensor.h"
#include "amp/option_checks.h"
#include "base/fail.h"
#include "kernels/cpu/optimizer.h"
#include "kernels/trace.h"
#include "mezzo/core/device.h"

namespace mezzo::amp {
namespace {

// [1, 2], as Accelerator::magnitudes gives it.
at::Tensor reference_magnitude(const at::Tensor& tensor) {
  kernels::Trace::record_fallback("magnitudes");
  const at::Tensor norm = at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble);
  return at::stack({tensor.abs().max().to(at::kDouble), norm.square()}).unsqueeze(0);
}

// Some of the gradients, as flat arrays.
struct FlatGradients {
  void add(size_t place, const at::Tensor& gradient) {
    places.push_back(place);
    values.push_back(elements(gradient));
  }

  std::vector<size_t> places;
  std::vector<std::span<float>> values;
};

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

Reading read_back(const std::vector<Gradient>& gradients, const at::Tensor& loss) {
  if (gradients.empty()) return {.loss = loss.defined() ? loss.item<double>() : 0};
  const c10::NoGradGuard no_grad;
  const at::Device device = gradients.front().value.device();
  FlatGradients on_cpu;
  FlatGradients on_gpu;
  // Rows of two values are gathered on `device`: one for each of `places`, then the loss.
  std::vector<size_t> places;
  std::vector<at::Tensor> rows;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const at::Tensor& value = gradients[i].value;
    if (are_flat(value)) {
      on_cpu.add(i, value);
    } else if (are_flat_on(device, value)) {
      on_gpu.add(i, value);
    } else {
      places.push_back(i);
      rows.push_back(to_device(reference_magnitude(value), device));
    }
  }
  if (!on_gpu.places.empty()) {
    places.insert(places.end(), on_gpu.places.begin(), on_gpu.places.end());
    rows.push_back(ops::accelerator()->magnitudes(device, on_gpu.values));
  }
  if (loss.defined()) rows.push_back(to_device(loss, device).expand({1, 2}));

  Reading reading{std::vector<kernels::Magnitude>(gradients.size())};
  if (!on_cpu.places.empty()) {
    const std::vector<kernels::Magnitude> found = kernels::magnitudes(on_cpu.values);
    for (size_t i = 0; i < found.size(); ++i) reading.magnitudes[on_cpu.places[i]] = found[i];
  }
  if (rows.empty()) return reading;
  const at::Tensor on_host = at::cat(rows).cpu();
  const auto cells = on_host.accessor<double, 2>();
  int64_t row = 0;
  for (const size_t place : places) {
    reading.magnitudes[place] = {static_cast<float>(cells[row][0]), cells[row][1]};
    ++row;
  }
  if (loss.defined()) reading.loss = cells[row][0];
  return reading;
}

GradientCheck check_gradients(const std::vector<Gradient>& gradients, const Reading& reading,
                              double unscale) {
  const std::vector<kernels::Magnitude>& found = reading.magnitudes;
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
  GradientCheck check = amp::check_gradients(gradients, amp::read_back(gradients), 1 / loss_scale);
  if (check.norm) {
    amp::rescale_gradients(gradients, amp::clip_factor(*check.norm, max_norm) / loss_scale);
  }
  return check;
}

}  // namespace mezzo

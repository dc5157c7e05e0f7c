#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/module.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <vector>

#include "amp/faults/buffer_state.h"
#include "base/fail.h"
#include "base/join.h"
#include "checks/directions.h"
#include "core/random_state.h"
#include "mezzo/testing/checks.h"

namespace mezzo::test {
namespace {

// One direction can be nearly at right angles to an error.
constexpr uint64_t kDirections = 2;

// Relative to a tensor's size. The first balances curvature against rounding. The second steps over
// fewer kinks, such as a ReLU's, and the third rises above the rounding of a long computation.
constexpr std::array kRelativeSteps{1e-6, 1e-8, 1e-4};

constexpr double kSlopeTolerance = 1e-5;
constexpr double kLossNoise = 64 * std::numeric_limits<double>::epsilon();

struct Slope {
  double measured;
  double noise;
};

Slope measure_slope(const at::Tensor& tensor, const at::Tensor& direction, double step,
                    const Forward& loss) {
  const at::Tensor values = tensor.detach();
  const at::Tensor start = values.clone();
  const auto restore = c10::make_scope_exit([&] { values.copy_(start); });
  const auto loss_at = [&](double distance) {
    values.copy_(start + distance * direction);
    return loss().item<double>();
  };
  const double after = loss_at(step);
  const double before = loss_at(-step);
  return {(after - before) / (2 * step), kLossNoise * (std::abs(after) + std::abs(before)) / step};
}

std::optional<std::string> check_slopes(const at::Tensor& tensor, const at::Tensor& gradient,
                                        const Forward& loss) {
  const auto root_mean_square = tensor.detach().square().mean().sqrt().item<double>();
  const double size = root_mean_square > 0 ? root_mean_square : 1;
  const double norm = gradient.defined() ? gradient.norm().item<double>() : 0;
  for (uint64_t seed = 1; seed <= kDirections; ++seed) {
    const at::Tensor direction = checks::random_direction(tensor, seed);
    const double claimed = gradient.defined() ? (direction * gradient).sum().item<double>() : 0;
    const auto agrees = [&](double step) {
      const auto [measured, noise] = measure_slope(tensor, direction, step * size, loss);
      return std::isfinite(norm) && std::abs(measured - claimed) <= kSlopeTolerance * norm + noise;
    };
    if (std::ranges::any_of(kRelativeSteps, agrees)) continue;
    return std::format("backward gives a slope of {:.6g}, and finite differences {:.6g}", claimed,
                       measure_slope(tensor, direction, kRelativeSteps[0] * size, loss).measured);
  }
  return std::nullopt;
}

void require_fp64(const std::string& what, const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kDouble) return;
  fail(
      "finite differences need fp64, but {} is {}. Call to(at::kDouble) on the module and on its "
      "inputs",
      what, describe(tensor));
}

}  // namespace

std::optional<std::string> find_wrong_gradient(const NamedTensors& tensors,
                                               const Forward& forward) {
  std::vector<std::string> names;
  std::vector<at::Tensor> inputs;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined() || !tensor.requires_grad() || tensor.numel() == 0) continue;
    require_fp64(std::format("'{}'", name), tensor);
    names.push_back(name);
    inputs.push_back(tensor);
  }
  if (inputs.empty()) fail("there is no gradient to check: no tensor requires one");

  const RandomState random(inputs);
  const Forward loss = [&] {
    const auto restore = c10::make_scope_exit([&] { random.restore(); });
    const at::Tensor result = forward();
    at::Tensor reduced = checks::as_loss(result);
    require_fp64("the result", result);
    return reduced;
  };
  const c10::AutoGradMode record(true);
  const at::Tensor total = loss();
  const std::vector<at::Tensor> gradients =
      total.requires_grad()
          ? torch::autograd::grad({total}, inputs, {}, std::nullopt, false, /*allow_unused=*/true)
          : std::vector<at::Tensor>(inputs.size());

  std::vector<std::string> wrong;
  std::string first_finding;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<std::string> finding = check_slopes(inputs[i], gradients[i], loss);
    if (!finding) continue;
    if (wrong.empty()) first_finding = *finding;
    wrong.push_back(std::format("'{}'", names[i]));
  }
  if (wrong.empty()) return std::nullopt;
  return std::format(
      "the gradient is wrong for {} of {} tensors: {}. Along a random direction of {}, {}",
      wrong.size(), inputs.size(), join(wrong, 12), wrong.front(), first_finding);
}

std::optional<std::string> find_wrong_gradient(torch::nn::Module& module, const Forward& forward) {
  NamedTensors parameters;
  for (const auto& item : module.named_parameters()) parameters.emplace(item.key(), item.value());
  const amp::BufferState buffers(module);
  const auto restore = c10::make_scope_exit([&] { buffers.restore(); });
  return find_wrong_gradient(parameters, [&] {
    buffers.restore();
    return forward();
  });
}

}  // namespace mezzo::test

#include <algorithm>
#include <cmath>
#include <format>

#include "base/fail.h"
#include "checks/directions.h"
#include "checks/drift.h"
#include "checks/survey.h"
#include "mezzo/testing/checks.h"

namespace mezzo::test {
namespace {

constexpr int64_t kForwardRoundings = 2;  // A layer's input and weight.
constexpr int64_t kAllRoundings = 5;      // Backward multiplies a gradient with both again.

struct Trial {
  checks::Survey survey;
  at::Tensor result;
};

Trial run_trial(torch::nn::Module& module, const Forward& forward,
                const checks::SurveyOptions& options) {
  Trial trial;
  trial.survey = checks::survey(module, options, [&](MixedPrecision& amp) {
    amp.backward([&] {
      const at::Tensor result = forward();
      at::Tensor loss = checks::as_loss(result);
      trial.result = result.detach().clone();
      return loss;
    });
  });
  return trial;
}

// MixedPrecision would convert them for good.
void require_fp32(const torch::nn::Module& module) {
  for (const auto& parameter : module.named_parameters()) {
    if (!parameter->is_floating_point() || parameter->scalar_type() == at::kFloat) continue;
    fail("parameter '{}' is {}, but master weights are fp32. Call to(at::kFloat) on the module",
         parameter.key(), describe(parameter.value()));
  }
}

std::string describe_error(double error, double allowed) {
  if (!std::isfinite(error)) return "is not finite";
  return std::format("has a relative error of {:.1e}, and {:.1e} is allowed", error, allowed);
}

class Judge {
 public:
  Judge(const Trial& narrow, const Trial& exact, const AgreementOptions& options)
      : narrow_(narrow),
        exact_(exact),
        options_(options),
        drift_(checks::drift_of(narrow.survey, exact.survey)) {}

  std::optional<std::string> first_fault() const {
    if (auto fault = output_fault()) return fault;
    if (!narrow_.survey.failure.empty()) return narrow_.survey.failure;
    if (auto fault = result_fault()) return fault;
    return gradient_fault();
  }

 private:
  int64_t layer_count() const { return std::max<int64_t>(std::ssize(drift_.layers), 1); }

  double allowed_after(int64_t layers) const {
    return options_.output_tolerance.value_or(
        tolerance(options_.precision, kForwardRoundings * layers));
  }

  std::optional<std::string> output_fault() const {
    std::string before = "It is the first layer";
    for (int64_t i = 0; i < std::ssize(drift_.layers); ++i) {
      const auto& [name, error, gradient] = drift_.layers[i];
      if (!error) continue;
      if (*error > allowed_after(i + 1)) {
        return std::format(
            "the first layer to drift is '{}': its output {}. Its values reach {:.1e} in fp32. {}",
            name, describe_error(*error, allowed_after(i + 1)),
            exact_.survey.layers[i].activations.largest, before);
      }
      before = std::format("Look at it and at what comes after '{}', whose error is {:.1e}", name,
                           *error);
    }
    return std::nullopt;
  }

  std::optional<std::string> result_fault() const {
    const double error = relative_error(narrow_.result, exact_.result);
    double allowed = allowed_after(layer_count() + 1);
    // One number can be small by chance, or as the difference of large ones, as a loss is.
    if (exact_.result.numel() == 1 && !options_.output_tolerance) allowed = std::sqrt(allowed);
    if (error <= allowed) return std::nullopt;
    return std::format("every layer's output agrees, but the result {}. Look after the last layer",
                       describe_error(error, allowed));
  }

  std::optional<std::string> gradient_fault() const {
    const double allowed = options_.gradient_tolerance.value_or(
        tolerance(options_.precision, kAllRoundings * layer_count()) +
        std::sqrt(tolerance(options_.precision, kForwardRoundings * layer_count())));
    for (size_t i = drift_.layers.size(); i-- > 0;) {
      const auto& [name, output, error] = drift_.layers[i];
      if (!error || *error <= allowed) continue;
      return std::format(
          "the outputs agree, and on the way back the first layer to drift is '{}': the gradient "
          "of its parameters {}. That of its output reaches {:.1e} in fp32, and the loss scale is "
          "{:g}",
          name, describe_error(*error, allowed), exact_.survey.layers[i].gradients.largest,
          narrow_.survey.loss_scale);
    }
    return std::nullopt;
  }

  const Trial& narrow_;
  const Trial& exact_;
  const AgreementOptions& options_;
  checks::Drift drift_;
};

}  // namespace

std::optional<std::string> find_drift(torch::nn::Module& module, const Forward& forward,
                                      const AgreementOptions& options) {
  require_fp32(module);
  const Trial exact = run_trial(module, forward, {Precision::fp32});
  if (!exact.survey.failure.empty()) return "even in fp32, " + exact.survey.failure;
  const Trial narrow = run_trial(module, forward, {options.precision, options.range_scaling});
  const std::optional<std::string> fault = Judge(narrow, exact, options).first_fault();
  if (!fault) return std::nullopt;
  const bool is_plain = options.precision == Precision::fp16 && !options.range_scaling;
  return std::format("in {}{}, {}", is_plain ? "plain " : "", to_string(options.precision), *fault);
}

}  // namespace mezzo::test

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/export.h"

// What `mezzo check` and a run's report find out about a module, layer by layer. None of these
// changes a weight, a buffer or LibTorch's generators, and all drop the module's gradients.
namespace MEZZO_PUBLIC mezzo {

/// Calls `backward` for each micro-batch of one step, and not `step`. It is called several times.
using StepFunction = std::function<void(MixedPrecision& amp)>;

/// Errors are relative to fp32, in the 2-norm. One is infinite where a value was not finite, and
/// empty where there was nothing to compare.
struct PrecisionCheck {
  /// A precision that was tried.
  struct Mode {
    std::string key;      ///< "plain_fp16".
    std::string name;     ///< "plain fp16".
    std::string options;  ///< Those that choose it.
    std::optional<double> loss{};
    double loss_scale = 1;
    std::optional<double> gradient_error{};  ///< Of all parameters together.
    std::string problem{};                   ///< Empty if it is safe.
  };

  struct Errors {
    std::optional<double> output;
    std::optional<double> gradient;  ///< Of the layer's parameters.
  };

  /// Its values are those of fp32.
  struct Layer {
    std::string name;
    double largest_activation = 0;
    double largest_gradient = 0;  ///< Of its output.
    double activation_underflow = 0;
    double gradient_underflow = 0;  ///< At the loss scale of plain fp16.
    std::vector<Errors> errors{};   ///< One for each mode after fp32.

    /// How many times the activations could double in fp16. Negative if they overflow.
    std::optional<double> headroom() const;
  };

  std::vector<Mode> modes;  ///< fp32, plain fp16, and then the others.
  size_t chosen = 0;
  std::vector<Layer> layers;

  /// Only `Trainer::check` knows these.
  std::optional<int64_t> records;
  std::optional<int64_t> peak_memory_bytes;
  std::optional<int64_t> peak_gpu_memory_bytes;

  bool is_safe() const { return modes[chosen].problem.empty(); }
  std::string verdict() const;
  /// What `mezzo check` prints.
  std::string table() const;
};

struct PrecisionCheckOptions {
  Precision precision = Precision::fp16;  ///< The one that the verdict is on.
  bool range_scaling = true;
  LossScalerOptions loss_scaler = {};
  bool tries_bf16 = true;
};

/// Runs the step in every precision, with the same dropout.
PrecisionCheck check_precisions(torch::nn::Module& module, const StepFunction& step,
                                const PrecisionCheckOptions& options = {});

/// Of the magnitudes that are not zero. All but `largest` are estimated from a sample.
struct ValueRange {
  double largest = 0;  ///< Infinite if a value was not finite.
  double median = 0;
  double low = 0;        ///< The first percentile.
  double underflow = 0;  ///< The share that plain fp16 rounds to zero.
};

struct LayerRange {
  std::string name;
  ValueRange activation;
  std::optional<ValueRange> gradient;  ///< Of its output. The underflow is that at `loss_scale`.
};

/// The layers that ran in the step, in order. fp16 runs with range scaling, to see past its limits.
std::vector<LayerRange> layer_ranges(torch::nn::Module& module, const StepFunction& step,
                                     Precision precision, double loss_scale = 1);

/// Where a forward pass stops being finite in this precision, and what to try, as sentences.
/// `forward` must throw a NumericalError if its result is not finite. It runs up to twice.
std::string explain_non_finite(torch::nn::Module& module, const std::function<void()>& forward,
                               Precision precision, bool range_scaling = true);

}  // namespace MEZZO_PUBLIC mezzo

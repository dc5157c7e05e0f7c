#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mezzo::train {

// What `mezzo check` found. Errors are relative to fp32, in the 2-norm; one is infinite where a
// value was not finite, and empty where there was nothing to compare.
struct CheckResult {
  // A precision that was tried.
  struct Mode {
    std::string key;    // "plain_fp16".
    std::string name;   // "plain fp16".
    std::string flags;  // Those that choose it.
    std::optional<double> loss;
    double loss_scale = 1;
    std::optional<double> gradient_error;  // Of all parameters together.
    std::string problem;                   // Empty if it is safe.
  };

  struct Errors {
    std::optional<double> output;
    std::optional<double> gradient;  // Of the layer's parameters.
  };

  // Its values are those of fp32.
  struct Layer {
    std::string name;
    double largest_activation = 0;
    double largest_gradient = 0;  // Of its output.
    double activation_underflow = 0;
    double gradient_underflow = 0;  // At the loss scale of plain fp16.
    std::vector<Errors> errors;     // One for each mode after fp32.
  };

  std::vector<Mode> modes;  // fp32, plain fp16, and then the others.
  size_t chosen = 0;
  std::vector<Layer> layers;
  int64_t records = 0;
  int64_t peak_memory_bytes = 0;
  std::optional<int64_t> peak_gpu_memory_bytes;

  bool is_safe() const { return modes[chosen].problem.empty(); }
  std::string verdict() const;
};

// Both end with a line break.
std::string as_table(const CheckResult& result);
std::string as_json(const CheckResult& result);

}  // namespace mezzo::train

#pragma once

#include <torch/nn/module.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mezzo/core/export.h"

// For building a module whose parameters have a checkpoint's names.
namespace MEZZO_PUBLIC mezzo {

/// A base for a module whose parameter is a table of embeddings. Messages then tell it from an
/// output layer that is tied to it.
struct TableLayer {};

/// A base for a module that normalizes. Its parameters get no weight decay.
struct NormLayer {};

/// The module at a dotted path below `root`. Missing ones are added as plain containers.
torch::nn::Module& module_at(torch::nn::Module& root, std::string_view path);

/// `register_module` under a dotted path, so that no level of the names needs a class of its own.
template <class Holder>
Holder add_module(torch::nn::Module& root, std::string_view path, Holder module) {
  const size_t dot = path.rfind('.');
  torch::nn::Module& parent =
      dot == std::string_view::npos ? root : module_at(root, path.substr(0, dot));
  parent.register_module(std::string(path.substr(dot + 1)), module);
  return module;
}

/// `register_parameter` under a dotted path.
at::Tensor add_parameter(torch::nn::Module& root, std::string_view path, at::Tensor value);

/// While one is alive, a `Linear` or an `Embedding` that is built on this thread gives its weights
/// neither values nor memory. A checkpoint's shapes can then be checked before any is taken.
class Uninitialized {
 public:
  Uninitialized();
  Uninitialized(const Uninitialized&) = delete;
  Uninitialized& operator=(const Uninitialized&) = delete;
  ~Uninitialized();

  static bool active();

 private:
  bool outer_;
};

/// `at::empty`, but under `Uninitialized` it has only its shape.
at::Tensor empty_parameter(at::IntArrayRef sizes);

/// Gives each parameter fresh fp32 memory, with no values.
void allocate_parameters(const torch::nn::Module& module);

/// Puts a module in evaluation mode, and afterwards gives each of its submodules its own mode back.
class EvaluationMode {
 public:
  explicit EvaluationMode(torch::nn::Module& module);
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;
  ~EvaluationMode();

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace MEZZO_PUBLIC mezzo

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "mezzo/core/export.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace MEZZO_PUBLIC mezzo {

/// A module's own parameters, held in fp32. There is no second copy to fall out of date: an
/// `Autocast` scope makes the 16-bit operands, and they end with it.
class MasterWeights {
 public:
  struct Parameter {
    std::string name;  ///< A tied parameter's first name.
    at::Tensor value;  ///< The module's tensor itself.
  };

  /// Converts the floating parameters and buffers of `module` to fp32 in place and drops their
  /// gradients. `module` must outlive this object. Throws InputError if a parameter is complex,
  /// sparse or not a leaf, or if two trainable ones are different tensors over the same memory.
  explicit MasterWeights(torch::nn::Module& module);

  /// The module that was given to the constructor.
  const torch::nn::Module& module() const { return *module_; }

  /// Each floating parameter once, frozen ones included, in the module's order.
  const std::vector<Parameter>& parameters() const { return parameters_; }

  /// Catches up with changes to the module. Tensors that were given another dtype return to fp32,
  /// with a warning. Throws InputError if a parameter was added, removed, replaced or reshaped.
  void refresh();

  /// Makes every gradient undefined.
  void clear_gradients();

 private:
  torch::nn::Module* module_;
  std::vector<Parameter> parameters_;
  std::vector<std::vector<int64_t>> shapes_;
};

}  // namespace MEZZO_PUBLIC mezzo

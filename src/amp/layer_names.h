#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mezzo::amp {

// Tells which layer of a module a parameter, or any view of one, belongs to.
class LayerNames {
 public:
  explicit LayerNames(const torch::nn::Module& module);

  bool is_parameter(const at::Tensor& tensor) const { return find(tensor) != nullptr; }

  // For a message: "layer 'encoder.dense'". `in_product` tells an output projection from the
  // embedding table that it is tied to.
  std::string describe(const at::Tensor& parameter, bool in_product) const;

 private:
  struct Owner {
    std::string name;
    bool is_table = false;
  };
  struct Parameter {
    std::uintptr_t end = 0;
    std::vector<Owner> owners;
  };

  void add(const std::string& path, const torch::nn::Module& layer);
  const Parameter* find(const at::Tensor& tensor) const;

  // By address, since autograd does not track a view that was detached or made in inference mode.
  std::map<std::uintptr_t, Parameter> parameters_;
};

}  // namespace mezzo::amp

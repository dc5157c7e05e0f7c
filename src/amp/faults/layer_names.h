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

  // Null for a tensor without elements in plain memory.
  static const void* address_of(const at::Tensor& tensor);

  bool is_parameter(const void* address) const { return find(address) != nullptr; }
  bool is_parameter(const at::Tensor& tensor) const { return is_parameter(address_of(tensor)); }

  // For a table: "encoder.dense". `in_product` tells an output projection from the embedding table
  // that it is tied to.
  std::string name(const void* parameter, bool in_product) const;

  // The same for a message: "layer 'encoder.dense'".
  std::string describe(const void* parameter, bool in_product) const;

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
  const Parameter* find(const void* pointer) const;
  // Those of the kind that `in_product` says, if there are any.
  std::vector<Owner> owners_of(const void* parameter, bool in_product) const;

  // By address, since autograd does not track a view that was detached or made in inference mode.
  std::map<std::uintptr_t, Parameter> parameters_;
};

}  // namespace mezzo::amp

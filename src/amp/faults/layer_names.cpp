#include "amp/faults/layer_names.h"

#include <torch/nn/modules/embedding.h>

#include <algorithm>
#include <format>
#include <iterator>

#include "mezzo/core/modules.h"

namespace mezzo::amp {

const void* LayerNames::address_of(const at::Tensor& tensor) {
  const bool is_plain = tensor.defined() && tensor.has_storage() && tensor.numel() > 0;
  return is_plain ? tensor.const_data_ptr() : nullptr;
}

LayerNames::LayerNames(const torch::nn::Module& module) {
  add("", module);
}

void LayerNames::add(const std::string& path, const torch::nn::Module& layer) {
  const std::string prefix = path.empty() ? "" : path + '.';
  const bool is_table =
      layer.as<TableLayer>() != nullptr || layer.as<torch::nn::EmbeddingImpl>() != nullptr;
  for (const auto& item : layer.named_parameters(/*recurse=*/false)) {
    const auto address = reinterpret_cast<std::uintptr_t>(address_of(item.value()));
    if (address == 0) continue;
    // A parameter of another name is a layer of its own.
    const bool stands_for_layer = !path.empty() && (item.key() == "weight" || item.key() == "bias");
    Parameter& parameter = parameters_[address];
    parameter.end = std::max(parameter.end, address + item.value().nbytes());
    parameter.owners.push_back({stands_for_layer ? path : prefix + item.key(), is_table});
  }
  for (const auto& child : layer.named_children()) add(prefix + child.key(), *child.value());
}

const LayerNames::Parameter* LayerNames::find(const void* pointer) const {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const auto after = parameters_.upper_bound(address);
  if (after == parameters_.begin()) return nullptr;
  const Parameter& parameter = std::prev(after)->second;
  return address < parameter.end ? &parameter : nullptr;
}

std::vector<LayerNames::Owner> LayerNames::owners_of(const void* parameter, bool in_product) const {
  std::vector<Owner> owners = find(parameter)->owners;
  const auto other_kind = [&](const Owner& owner) { return owner.is_table == in_product; };
  if (!std::ranges::all_of(owners, other_kind)) std::erase_if(owners, other_kind);
  return owners;
}

std::string LayerNames::name(const void* parameter, bool in_product) const {
  const Owner owner = owners_of(parameter, in_product).front();
  return in_product && owner.is_table ? owner.name + " (as the output layer)" : owner.name;
}

std::string LayerNames::describe(const void* parameter, bool in_product) const {
  const std::vector<Owner> owners = owners_of(parameter, in_product);
  if (in_product && owners.front().is_table) {
    return std::format("the projection that is tied to layer '{}'", owners.front().name);
  }
  std::string text = std::format("layer '{}'", owners.front().name);
  for (size_t i = 1; i < owners.size(); ++i) {
    text += std::format("{}'{}'", i == 1 ? " (or " : " or ", owners[i].name);
  }
  return owners.size() > 1 ? text + ", with the same weight)" : text;
}

}  // namespace mezzo::amp

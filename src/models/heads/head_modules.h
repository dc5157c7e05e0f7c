#pragma once

#include <string>
#include <vector>

#include "models/loading/families.h"

// A model's head is all of its modules but the encoder.
namespace mezzo {

inline std::vector<std::string> head_modules(const torch::nn::Module& model, const Family& family) {
  std::vector<std::string> names = model.named_children().keys();
  std::erase(names, family.prefix);
  return names;
}

inline void initialize_modules(const torch::nn::Module& model,
                               const std::vector<std::string>& modules, const Config& config) {
  for (const std::string& name : modules) initialize(*model.named_children()[name], config);
}

}  // namespace mezzo

#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/model_source.h"
#include "mezzo/core/named_tensors.h"
#include "mezzo/models/family.h"
#include "mezzo/nn/lora.h"

// A LoRA adapter in peft's files.
namespace mezzo {

// In the adapted model's config: the checksums of the weights that the adapter was trained on.
inline constexpr std::string_view kBaseChecksumKey = "mezzo_adapter_base";

class StoredAdapter {
 public:
  // Throws InputError for a kind of adapter, or a setting, that Mezzo does not build.
  explicit StoredAdapter(const io::ModelSource& source);

  const std::filesystem::path& weights() const { return weights_; }

  // A stored tensor's name in the model.
  std::string name_in_model(const std::string& stored) const;

  // Makes the base's config describe the adapter's head.
  void amend(Config& config, const Family& family) const;

  // Gives `model` factors to load into. `factors` are the stored ones, named without the prefix.
  void attach(torch::nn::Module& model, const std::vector<std::string>& factors) const;

  // For a model that is loaded.
  void require_its_base(const torch::nn::Module& model, const Config& config) const;

  [[noreturn]] void refuse_base(std::string_view reason) const;

 private:
  std::string name_;
  Config config_;
  std::filesystem::path weights_;
  bool has_own_config_;
  LoraOptions options_;
};

// Of the adapted weights, by their top module, since another task may leave such a module out.
std::map<std::string, std::string> base_checksums(const torch::nn::Module& model,
                                                  const Family& family);

// Of `tensors`, which are the model's, writes the factors and the modules that are trained whole.
void write_adapter(const std::filesystem::path& folder, const LoraOptions& options,
                   const NamedTensors& tensors, const Family& family,
                   std::string_view class_suffix);

}  // namespace mezzo

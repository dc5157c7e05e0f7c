#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "mezzo/core/export.h"

// LoRA (Hu et al., 2021): a layer keeps its weight `W`, and computes with `W + (alpha / r) B A`.
namespace MEZZO_PUBLIC mezzo {

/// The names and defaults are those of peft's `LoraConfig`. A module is named by its dotted path,
/// or by any end of that which starts after a dot.
struct LoraOptions {
  int64_t r = 8;
  double alpha = 8;
  double dropout = 0;  ///< Of the input to `A`, in training mode.
  /// The `Linear` layers to adapt. "all-linear" stands for each one outside `modules_to_save`.
  std::vector<std::string> target_modules{};
  std::vector<std::string> modules_to_save{};  ///< These are trained whole, as a new head must be.
  std::string base_model_name_or_path{};       ///< For `save_pretrained`.
  std::string revision{};                      ///< The commit of a base on the Hub.
};

/// Gives each target the submodules `lora_A` and `lora_B`, which start by adding nothing, and
/// freezes the other parameters. Call it before wrapping the model in `MixedPrecision`. A frozen
/// `Linear` is rounded once, so change its weight only in ways that LibTorch counts: not through
/// `data()`. Throws InputError, and changes nothing, if an option is out of range, a name matches
/// nothing, or the model has an adapter already.
void add_lora(torch::nn::Module& model, LoraOptions options);

/// The options of the model's adapter, or null if it has none.
std::shared_ptr<const LoraOptions> lora_of(const torch::nn::Module& model);

/// Adds to `modules_to_save`, and merges any adapters within those modules. Does nothing for a
/// model without an adapter.
void train_whole(const torch::nn::Module& model, const std::vector<std::string>& modules);

/// Adds each adapter to its weight and removes it. All parameters are then trained again.
void merge_lora(torch::nn::Module& model);

}  // namespace MEZZO_PUBLIC mezzo

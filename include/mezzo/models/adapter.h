#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <string>

#include "mezzo/core/export.h"
#include "mezzo/nn/lora.h"

// LoRA on Mezzo's own models. One that has an adapter saves only that, in peft's format, and
// `from_pretrained` loads such a folder with its base.
namespace MEZZO_PUBLIC mezzo {

/// `add_lora` for a model that was loaded from `base`. The targets default to the family's queries
/// and values. A classifier's head, and whatever the base lacks, are trained whole.
void add_lora(torch::nn::Module& model, const std::string& base, LoraOptions options);

/// Writes the whole model that an adapter and its base make, with its tokenizer and settings.
/// Throws InputError if `adapter` is none, or if `folder` holds a model and `overwrite` is not set.
void merge_adapter(const std::string& adapter, const std::filesystem::path& folder,
                   bool overwrite = false);

}  // namespace MEZZO_PUBLIC mezzo

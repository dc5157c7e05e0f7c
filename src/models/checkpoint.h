#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/model_source.h"
#include "models/config.h"

namespace mezzo {

// Fills the parameters of `model` from the source's weights, as fp32. A name matches with or
// without the family's prefix, and with `gamma` and `beta` for a norm's weight and bias.
//
// Parameters below the modules in `optional` (named without the prefix) are initialised afresh if
// the checkpoint lacks them or has another shape. For any other, that is an InputError.
void load_weights(const torch::nn::Module& model, const io::ModelSource& source,
                  const Config& config, const std::vector<std::string>& optional);

// Writes model.safetensors and config.json. `class_suffix` completes the Transformers class name.
void save_checkpoint(const torch::nn::Module& model, Config config, std::string_view class_suffix,
                     const std::filesystem::path& folder);

}  // namespace mezzo

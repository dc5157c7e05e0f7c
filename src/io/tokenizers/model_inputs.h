#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

// What tokenizer_config.json says of the model's inputs. `origin` names that file in errors.
namespace mezzo::tokenizers {

// Empty where Transformers would not cut.
std::optional<int64_t> read_model_max_length(const nlohmann::json& config,
                                             const std::string& origin);

// Whether `model_input_names` lists them. Empty without that key.
std::optional<bool> takes_type_ids(const nlohmann::json& config, const std::string& origin);

}  // namespace mezzo::tokenizers
